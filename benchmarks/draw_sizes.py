"""Prints the race's training workloads with each size drawn between half and double, for `race.py --sizes`."""

import argparse
import json
import random

from workloads import WORKLOADS

# These say what the model is, rather than how large.
FIXED = {"model", "learner", "layers", "blocks", "heads"}


def drawn(workload: dict, draws: random.Random) -> dict:
    def scaled(sizes: list[int], factor: float | None = None) -> list[int]:
        return [max(2, round(size * (factor or 2 ** draws.uniform(-1, 1)))) for size in sizes]

    result = dict(workload)
    for key in (key for key in workload if key not in FIXED):
        if key == "lengths":  # the shortest, the typical and the longest keep their order
            result[key] = scaled(workload[key], 2 ** draws.uniform(-1, 1))
        else:
            result[key] = scaled(workload[key]) if isinstance(workload[key], list) else scaled([workload[key]])[0]
    if "heads" in result:
        result["width"] -= result["width"] % result["heads"]
    if "side" in result:  # the network halves it twice
        result["side"] -= result["side"] % 4
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    draws = random.Random(parser.parse_args().seed)
    print(json.dumps({name: drawn(it, draws) for name, it in WORKLOADS.items() if it["learner"]}))
