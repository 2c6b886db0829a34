#!/usr/bin/env python3
"""Start-up time, peak memory, and how time and memory grow. The measurements run on CNTK 2.7's Python 3.6 too."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

clock = time.perf_counter


def mebibytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def start(name):
    """Seconds to import `cntk` and NumPy, to build, and for the first step; then the peak MiB over sixteen steps."""
    before = clock()
    import cntk  # noqa: F401

    imported, making = clock() - before, []
    import with_cntk
    import workloads

    def uncounted(function):
        def call(*args):
            before, result = clock(), function(*args)
            making.append(clock() - before)
            return result

        return call

    with_cntk.weight, with_cntk.input_value = uncounted(with_cntk.weight), uncounted(with_cntk.input_value)
    w = workloads.WORKLOADS[name]
    data = workloads.batches(w)
    before, (step, _), built = clock(), with_cntk.build(w, data, ""), clock()
    step(0)
    first = clock() - built
    for i in range(1, 16):
        step(i % len(data))
    return imported, built - before - sum(making), first, mebibytes("VmHWM")


def growth(name, key):
    """By how much a step's time grows at ten times `key`, and by how much its multiply-adds do."""
    import with_cntk
    import workloads

    workloads.BATCHES, small = 2, workloads.WORKLOADS[name]
    large = dict(small, **{key: [10 * it for it in small[key]] if key == "lengths" else 10 * small[key]})
    steps, work, times = [], [], [[], []]
    for w in small, large:
        data = workloads.batches(w)
        steps.append(with_cntk.build(w, data, "")[0])
        work.append(sum(workloads.multiply_adds(w, inputs) for inputs, _ in data))
    while len(times[1]) < 3 or sum(times[1]) < 0.5:
        for step, own, repeats in zip(steps, times, (3, 1)):
            for _ in range(repeats):
                before = clock()
                step(0), step(1)
                own.append(clock() - before)
    return statistics.median(times[1][1:]) / statistics.median(times[0][1:]), work[1] / work[0]


def flat(model):
    """The resident MiB after 1,000, 2,000, 5,000 and 10,000 steps on sentences of 1 to 80 words."""
    import numpy as np

    import cntk as C

    sys.path.append(str(Path(__file__).parent / "sweep"))
    from programs import our_translator, sequence_input

    source, target = sequence_input(200, "source"), sequence_input(200, "target")
    history = C.sequence.past_value(target)
    if model == "translator":
        scores = our_translator(200, 16)(history, source)
    else:
        scores = C.layers.Dense(200)(C.layers.Recurrence(C.layers.LSTM(16))(C.layers.Embedding(16)(history)))
    trainer = C.Trainer(scores, C.cross_entropy_with_softmax(scores, target), [C.adam(scores.parameters, 0.001, 0.9)])
    random, sizes = np.random.RandomState(0), []
    for step in range(1, 10001):
        longest, count = random.randint(1, 81), random.randint(1, 5)
        sides = [[random.randint(200, size=random.randint(1, longest + 1)) for _ in range(count)] for _ in range(2)]
        trainer.train_minibatch({x: C.Value.one_hot(side, 200) for x, side in zip((source, target), sides)})
        if step in (1000, 2000, 5000, 10000):
            sizes.append(mebibytes("VmRSS"))
    return sizes


def measured(python, *call):
    """What a function of this file gives in a process of its own, or `None` if that fails."""
    environment = os.environ if python == sys.executable else dict(os.environ, PYTHONPATH="")
    errors = None if python == sys.executable else subprocess.DEVNULL
    run = subprocess.run([python, __file__, "--call", *call], stdout=subprocess.PIPE, stderr=errors, env=environment)
    return json.loads(run.stdout.splitlines()[-1]) if run.returncode == 0 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="of start, growth and flat (default: all)")
    parser.add_argument("--only", nargs="+", help="workloads")
    parser.add_argument("--cntk27", help="interpreter that has CNTK 2.7, to measure its start too")
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.call:
        return print(json.dumps(globals()[args.call[0]](*args.call[1:])))
    from workloads import WORKLOADS

    parts, names = args.parts or ["start", "growth", "flat"], args.only or list(WORKLOADS)
    for name in names if "start" in parts else []:
        for who, python in [("cinetik", sys.executable)] + [("cntk 2.7", args.cntk27)] * bool(args.cntk27):
            result = measured(python, "start", name)
            text = "import {:.3f} + build {:.3f} + first step {:.3f} = {total:.3f} s, peak {:.0f} MiB"
            print(f"{name:16}{who:10}", text.format(*result, total=sum(result[:3])) if result else "cannot run it")
    for name in names if "growth" in parts else []:
        for key in [key for key in ("batch", "lengths", "steps") if key in WORKLOADS[name]]:
            times, work = measured(sys.executable, "growth", name, key)
            print(f"{name:16}{key:8} x 10: time x {times:.1f}, multiply-adds x {work:.1f}, ratio {times / work:.2f}")
    for model in ["tagger", "translator"] if "flat" in parts else []:
        sizes = ", ".join(f"{size:.1f}" for size in measured(sys.executable, "flat", model))
        print(f"{model:16}after 1,000, 2,000, 5,000 and 10,000 steps: {sizes} MiB")


if __name__ == "__main__":
    main()
