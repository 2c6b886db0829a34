"""`worker.py SIDE [INSTRUCTIONS]` answers each line of JSON, which names a case, with its times and results."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sides
import table
from case import Program

SAMPLES = 64


def median_time(call, seconds):
    """Of one call. Short calls are timed many together."""
    clock = time.perf_counter
    start = clock()
    call()
    together, times = int(2e-4 / (clock() - start)) + 1, []
    while len(times) < 3 or clock() - start < seconds:
        before = clock()
        for _ in range(together):
            call()
        times.append((clock() - before) / together)
    return statistics.median(times)


def fingerprint(values, operand):
    """The root mean square and, unless the sides lay the elements out differently, some of them."""
    values = values.astype(np.float64)
    picked = [] if operand and operand.rearrange else np.random.RandomState(0).randint(values.size, size=SAMPLES)
    return [float(np.mean(values * values) ** 0.5), *values[picked].tolist()]


def measure(side, name, size, which, seed, seconds, rust):
    case, reply = table.drawn(name, size, seed), {}
    start = time.perf_counter()
    if isinstance(case, Program):
        if side == "theirs":
            sides.torch.set_grad_enabled(True)
        call, results = getattr(case, side)(), None
    else:
        call, results = getattr(sides, side)(case, which)
    call()
    reply["first"] = time.perf_counter() - start
    if seconds:
        reply["time"] = median_time(call, seconds)
    if seconds and results and which in case.checked:
        operands = [None] + [operand for operand in case.operands if not operand.classes]
        reply["results"] = [fingerprint(*pair) for pair in zip(results(), operands)]
    if rust and results and case.feed == "ready":
        with tempfile.TemporaryDirectory() as folder:
            sides.ours(case, which, Path(folder))
            reply["rust"] = float(subprocess.check_output([rust, folder, which, str(seconds)]))
    return reply


def main():
    replies = os.fdopen(os.dup(1), "w", 1)
    os.dup2(2, 1)  # what a library prints stays out of the replies
    if sys.argv[2:]:
        sides.C.cntk_py.set_cpu_instructions(sys.argv[2])
    for line in sys.stdin:
        try:
            reply = measure(sys.argv[1], **json.loads(line))
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies)


main()
