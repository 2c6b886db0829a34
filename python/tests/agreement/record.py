"""Writes `cntk-2.7.json` from the programs that CNTK runs. Start it with a Python that has CNTK 2.7 itself.

Usage: record.py COUNT [FILE]. Programs that CNTK refuses, crashes on or gives NaN for are listed and left out.
"""

import json
import math
import multiprocessing
import os
import sys

import programs


def send_results(seed, connection):
    try:
        connection.send(programs.run(seed)[2])
    except (RuntimeError, ValueError) as error:
        connection.send(" ".join(str(error).split())[:160])


def results_of(seed):
    """The digests of a program or why there are none, from a process of its own."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=send_results, args=(seed, sender))
    process.start()
    process.join()
    return receiver.recv() if receiver.poll() else "crashed"


def main(count, path=os.path.join(os.path.dirname(__file__), "cntk-2.7.json")):
    if hasattr(programs.C, "cinetik_version"):
        sys.exit("record.py must run on CNTK itself")
    lines = []
    for seed in range(int(count)):
        results = results_of(seed)
        if isinstance(results, dict) and all(math.isfinite(x) for pair in results.values() for x in pair):
            rounded = {name: [float(f"{x:.9g}") for x in pair] for name, pair in results.items()}
            lines.append(f'"{seed}": {json.dumps(rounded, sort_keys=True)}')
        else:
            print(f"{seed} is left out: {results}")
    with open(path, "w") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
