#!/usr/bin/env python3
"""The training workloads of `race.py` on GPU 0, all in true f32. This interpreter needs Cinetik, PyTorch and JAX."""

import argparse
import sys

from race import OURS, REFERENCE, agrees, run, start
from workloads import WORKLOADS

TRAINING = {name: w for name, w in WORKLOADS.items() if w["learner"]}
# Sizes at which a step is bound by arithmetic rather than by launches.
LARGE = {
    "mlp-large": TRAINING["mlp"] | dict(batch=4096, widths=[784, 4096, 4096, 10]),
    "tagger-large": TRAINING["tagger"] | dict(batch=512, embed=512, hidden=1024),
    "cell-large": TRAINING["cell"] | dict(batch=512, hidden=256),
}
SETTINGS = dict(JAX_PLATFORMS="cuda", JAX_DEFAULT_MATMUL_PRECISION="highest", XLA_PYTHON_CLIENT_PREALLOCATE="false")
XLA_GRAPHS = dict(XLA_FLAGS="--xla_gpu_enable_command_buffer=+WHILE,+CUBLAS,+CUBLASLT,+CUDNN")


def entrants(w: dict, quick: bool) -> dict[str, tuple[str, str, dict[str, str]]]:
    """Name -> (module, variant, environment) of each entrant worth running on `w`."""
    variants = ["eager", "graph"]
    if w["model"] == "tagger" and len(set(w["lengths"])) > 1:
        variants.append("packed+graph")
    if not quick and w["model"] not in ("tagger", "bag"):
        variants.append("compile+graph")
    field = {f"torch {variant}": ("with_torch_gpu", variant, {}) for variant in variants}
    if not quick and w["model"] != "bag":
        field["jax"] = ("with_jax", "jit", {})
    if not quick and "lengths" in w:
        field["jax unrolled+graph"] = ("with_jax", "unrolled", XLA_GRAPHS)
    return field | {OURS: ("with_cntk", "gpu", {})}


def race(w: dict, laps: int, quick: bool) -> float:
    """Prints one workload's rows; returns the fastest peer's time over ours, 0 without a valid result of ours."""
    processes = [
        (name, start(w, name, (sys.executable, module, variant), SETTINGS | settings))
        for name, (module, variant, settings) in entrants(w, quick).items()
    ]
    results = run(processes, laps)
    valid = {name for name, result in results.items() if agrees(w, result, results[REFERENCE])}
    for name, r in sorted(results.items(), key=lambda item: item[1]["step"]):
        note = "" if name in valid else "  RESULTS DIFFER"
        print(
            f"  {name:20}{r['step'] * 1e6:10.1f} us  first pass {r['first_pass']:5.1f} s"
            f"  loss {r['losses'][0]:.4f} -> {r['losses'][-1]:.4f}{note}",
            flush=True,
        )
    fastest = min(result["step"] for name, result in results.items() if name != OURS)
    return fastest / results[OURS]["step"] if OURS in valid else 0.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(TRAINING | LARGE)} (default: all)")
    parser.add_argument("--laps", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the peers that compile")
    args, ratios = parser.parse_args(), {}
    for name in args.names or TRAINING | LARGE:
        print(name, flush=True)
        ratios[name] = race((TRAINING | LARGE)[name], args.laps, args.quick)
    print("speed over the fastest peer: " + ", ".join(f"{name} {ratio:.2f}x" for name, ratio in ratios.items()))
    return 0 if all(ratios.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
