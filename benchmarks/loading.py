#!/usr/bin/env python3
"""Times loading a 500 MB model and evaluating it once, in a new process, beside CNTK 2.7."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

WRITE = """
import sys, cntk as C
x = C.input_variable(4096)
C.layers.For(range(8), lambda: C.layers.Dense(4096, activation=C.tanh))(x).save(sys.argv[1])
"""
LOAD = """
import resource, sys, time, cntk as C, numpy as np
started = time.perf_counter()
result = C.load_model(sys.argv[1]).eval(np.ones((1, 4096), np.float32), device=C.cpu())
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, np.abs(result).sum())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cntk27", help="interpreter that has Microsoft's CNTK 2.7")
    parser.add_argument("--laps", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "large.model")
        subprocess.run([sys.executable, "-c", WRITE, model], check=True)
        print(f"file: {model.stat().st_size / 2**20:.0f} MiB")
        for name, python in [("cinetik", sys.executable), ("cntk 2.7", args.cntk27)]:
            if python:
                laps = [subprocess.check_output([python, "-c", LOAD, model]).split() for _ in range(args.laps)]
                seconds, memory, digest = (statistics.median(map(float, column)) for column in zip(*laps))
                print(f"  {name:10}{seconds:6.2f} s  memory {memory:5.0f} MiB  sum of outputs {digest:.3f}")


if __name__ == "__main__":
    main()
