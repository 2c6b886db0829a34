import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from learner_cases import RECORD, RULES, build


@pytest.mark.parametrize("rule", RULES)
def test_a_restored_trainer_goes_on_bit_for_bit(rule, tmp_path):
    trainer, run = build(rule, "staged", False)
    run(range(5))
    trainer.save_checkpoint(tmp_path / "model", {"step": 5})
    other, run_other = build(rule, "plain", False)
    assert other.restore_from_checkpoint(tmp_path / "model") == {"step": 5}
    np.testing.assert_array_equal(run_other(range(5, 10)), run(range(5, 10)))


def test_a_checkpoint_of_cntk_resumes():
    trainer, run = build("adam", "plain", False)
    assert trainer.restore_from_checkpoint(RECORD.with_name("adam.model")) == {"step": 5}
    np.testing.assert_allclose(run(range(5, 10)), json.loads(RECORD.read_text())["adam staged"], atol=1e-5)


@pytest.mark.parametrize("fault", ["another learner", "cut short", "missing"])
def test_a_failed_restore_changes_nothing(fault, tmp_path):
    saved, run = build("momentum_sgd" if fault == "another learner" else "adam", "plain", False)
    run(range(5))
    saved.save_checkpoint(tmp_path / "model")
    state = tmp_path / "model.ckp"
    if fault == "cut short":
        state.write_bytes(state.read_bytes()[:-9])
    if fault == "missing":
        state.unlink()
    trainer, run = build("adam", "plain", False)
    run(range(2))
    with pytest.raises((ValueError, RuntimeError), match="model.ckp"):
        trainer.restore_from_checkpoint(tmp_path / "model")
    np.testing.assert_array_equal(run(range(2, 4)), build("adam", "plain", False)[1](range(4)))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_session_ends_as_an_unbroken_one(tmp_path):
    random = np.random.default_rng(0)
    rows = (f"|x {' '.join(map(str, random.normal(size=3)))} |y {random.integers(2)}:1\n" for _ in range(100))
    (tmp_path / "data.ctf").write_text("".join(rows))

    def start(name):
        command = [sys.executable, Path(__file__).with_name("noisy_session.py"), tmp_path / "data.ctf", tmp_path / name]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    unbroken = start("unbroken").communicate()[0].splitlines()
    for _ in range(4):
        with start("broken") as process:
            for _ in range(3):
                assert process.stdout.readline().startswith(b"validated")
            time.sleep(random.uniform(0, 0.005))
            process.kill()
    resumed = start("broken").communicate()[0].splitlines()
    assert len(resumed) < len(unbroken)
    assert resumed[-1].startswith(b"weights") and resumed[-1] == unbroken[-1]
