"""One entrant on one workload: `entrant.py MODULE VARIANT WORKLOAD_JSON`. Times a lap per line read.

A module's `build` returns `step(i)`, which runs batch i, and `weights()`, which copies the trained weights.
"""

import importlib
import json
import os
import resource
import statistics
import sys
import time

import numpy as np
from workloads import BATCHES, batches, multiply_adds

LAP_SECONDS = 1.0


def figure(result):
    """A loss as it is; served outputs as one number that depends on each element and its place."""
    if np.ndim(result) == 0:
        return float(result)
    values = np.ravel(result).astype(np.float64)
    return float(np.average(values**2, weights=np.arange(values.size) % 7 + 1))


def main():
    replies = os.fdopen(os.dup(1), "w", 1)
    os.dup2(2, 1)  # what a library prints stays out of the replies
    module, variant, w = importlib.import_module(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
    data = batches(w)
    started = time.perf_counter()
    step, weights = module.build(w, data, variant)
    before = weights()
    losses = [figure(step(i)) for i in range(BATCHES)]
    first_pass = time.perf_counter() - started
    moved = sorted(float(np.linalg.norm(np.subtract(a, b, out=a))) for a, b in zip(before, weights()))
    del before
    work = statistics.mean(multiply_adds(w, inputs) for inputs, _ in data)
    print(json.dumps(dict(losses=losses, moved=moved, first_pass=first_pass, multiply_adds=work)), file=replies)
    for _ in sys.stdin:
        passes = []
        while sum(passes) < LAP_SECONDS:
            started = time.perf_counter()
            for i in range(BATCHES):
                result = step(i)
            passes.append(time.perf_counter() - started)
        assert np.isfinite(figure(result)), "the result is no longer finite"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps(dict(step=statistics.median(passes) / BATCHES, peak=peak)), file=replies)


main()
