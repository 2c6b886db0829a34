import json
import os
from pathlib import Path

import numpy as np
import programs
import pytest

# A longer recording can be checked without keeping it: see record.py.
RECORDED = json.loads(Path(os.environ.get("CNTK_RECORDING", Path(__file__).with_name("cntk-2.7.json"))).read_text())


@pytest.mark.parametrize("seed", RECORDED)
def test_a_random_program_gives_cntks_numbers(seed):
    description, dtype, results = programs.run(int(seed))
    tolerance = 1e-6 if dtype == np.float64 else 1e-3
    assert results.keys() == RECORDED[seed].keys()
    for name, digest in results.items():
        expected = RECORDED[seed][name]
        assert digest == pytest.approx(expected, abs=tolerance * (expected[0] + 0.01)), f"{name} of: {description}"
