"""Times every op family, layer and learner beside PyTorch, turn by turn, at sizes drawn from a seed."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import table
from case import SIZES

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))
from race import PEER_TUNING, peers_python  # noqa: E402

# Of a result's root mean square.
TOLERANCE = 2e-3
SLOW = 1 / 1.05
TORCH_ON_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


class Worker:
    def __init__(self, python: str, *arguments: str, **settings: str) -> None:
        self.command = [python, "-B", "-W", "ignore", str(HERE / "worker.py"), *arguments]
        self.environment = os.environ | settings
        self.start()

    def start(self) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True, env=self.environment)

    def ask(self, **request: object) -> dict:
        time.sleep(0.01)  # lets the other side's spinning threads park
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if reply := self.process.stdout.readline():
            return json.loads(reply)
        self.start()
        return {"error": "the process died"}


def compare(ours: Worker, theirs: Worker, request: dict, measure: str, rust: str | None) -> tuple[dict, dict]:
    """Both sides' replies. A loss, or a win that a stall could explain, is timed again, and the better times count."""
    first = a, b = ours.ask(**request, rust=rust), theirs.ask(**request, rust=None)
    if "error" in a or "error" in b or SLOW * a[measure] <= b[measure] <= max(3 * a[measure], 3e-4):
        return first
    again = (side.ask(**request | {"seconds": 4 * request["seconds"]}, rust=None) for side in (ours, theirs))
    return tuple(old | {measure: min(old[measure], new.get(measure, old[measure]))} for old, new in zip(first, again))


def agree(ours: dict, theirs: dict) -> bool:
    pairs = zip(ours.get("results", []), theirs.get("results", []), strict=True)
    return all(np.allclose(a, b, rtol=TOLERANCE, atol=TOLERANCE * b[0]) for a, b in pairs)


def rust_timer() -> str:
    command = ["cargo", "build", "--release", "--package", "cinetik-cli", "--example", "time_saved"]
    output = subprocess.check_output([*command, "--message-format", "json-render-diagnostics"], cwd=HERE, text=True)
    return next(it["executable"] for it in map(json.loads, output.splitlines()) if it.get("executable"))


def summarize(title: str, ratios: dict[str, float]) -> None:
    if ratios:
        slow = [f"{name} {ratios[name]:.2f}" for name in sorted(ratios, key=ratios.get) if ratios[name] < SLOW]
        print(f"{title}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x over {len(ratios)} timings")
        print(f"  {len(slow)} over 5% slower" + ": " * bool(slow) + ", ".join(slow))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python benchmarks/sweep", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions, searched in `family/case/size/pass`")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each timing; four times that for a repeat")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--rust", nargs="?", const="", metavar="TIMER", help="time the same models through Rust too")
    parser.add_argument(
        "--cntk27", help="interpreter with CNTK 2.7: compare building and the first call with it instead"
    )
    args = parser.parse_args()
    ours = Worker(sys.executable, "ours", *["AVX2"] * args.avx2)
    if args.cntk27:
        theirs, measure, seconds = Worker(args.cntk27, "ours", PYTHONPATH=""), "first", 0
    else:
        settings = PEER_TUNING | {"PYTHONPATH": ""} | (TORCH_ON_AVX2 if args.avx2 else {})
        theirs, measure, seconds = Worker(peers_python(), "theirs", **settings), "time", args.seconds
    rust = rust_timer() if args.rust == "" else args.rust
    ratios, through_rust, groups, faults = {}, {}, {}, 0
    for name, family in table.FAMILY_OF.items():
        for size, case in ((size, table.drawn(name, size, args.seed)) for size in SIZES):
            for which in case.passes:
                label = f"{name}/{size}/{which}"
                if args.patterns and not any(re.search(it, f"{family.__name__}/{label}") for it in args.patterns):
                    continue
                request = dict(name=name, size=size, which=which, seed=args.seed)
                a, b = compare(ours, theirs, request | {"seconds": seconds}, measure, rust)
                if "error" in a or "error" in b or not agree(a, b):
                    print(
                        f"{label:42}", a.get("error") or "theirs: " * ("error" in b) + b.get("error", "RESULTS DIFFER")
                    )
                    faults += "error" in a or not args.cntk27
                    continue
                ratios[label] = b[measure] / a[measure]
                for group in f"{size} {which}", family.__name__:
                    groups.setdefault(group, []).append(ratios[label])
                line = f"{label:42}{a[measure] * 1e6:10.1f} µs{b[measure] * 1e6:10.1f} µs{ratios[label]:7.2f}x"
                if "rust" in a:
                    through_rust[label] = b[measure] / a["rust"]
                    line += f"  Rust{a['rust'] * 1e6:10.1f} µs"
                print(line, *(it.shape for it in getattr(case, "operands", [])[:2]), flush=True)
    print(", ".join(f"{group} {statistics.geometric_mean(all):.2f}x" for group, all in sorted(groups.items())))
    summarize("through Python", ratios)
    summarize("through Rust", through_rust)
    return int(faults > 0)


sys.exit(main())
