"""Times the race's `mlp` from Ruby and C, beside the same call in Rust: `compare.py [LAPS]`. Build first:

cargo build --release -p cinetik-c -p cinetik-ruby --features cinetik-ruby/extension --lib --example mlp
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILT = ROOT / "target/release"


def lap(process):
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(commands, laps):
    """The entrants take turns, and each lap is set against the first entrant's in the same turn."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    processes = [subprocess.Popen(command, **pipes) for command in commands.values()]
    _warm_up, *turns = [[lap(process) for process in processes] for _ in range(laps + 1)]
    for place, (name, process) in enumerate(zip(commands, processes)):
        process.communicate()
        time = statistics.median(1000 * turn[place] for turn in turns)
        ratio = statistics.median(turn[place] / turn[0] for turn in turns)
        print(f"{name:28} {time:6.3f} ms {ratio:6.3f}")


def main(laps=81):
    with tempfile.TemporaryDirectory() as folder:
        model, c, rust = f"{folder}/mlp.model", f"{folder}/mlp", BUILT / "examples/mlp"
        Path(folder, "cntk").mkdir()
        shutil.copy(BUILT / "libcinetik_ruby.so", f"{folder}/cntk/native.so")
        ruby = ["ruby", f"-I{folder}", f"-I{ROOT}/ruby/lib", HERE / "mlp.rb", model]
        linking = [f"-I{ROOT}/crates/c/include", f"-L{BUILT}", f"-Wl,-rpath,{BUILT}", "-lcinetik"]
        subprocess.run(["cc", "-O2", HERE / "mlp.c", *linking, "-o", c], check=True)
        subprocess.run([*ruby, "save"], check=True)
        from_ruby = {f"Ruby, from {form}": [*ruby, form] for form in ["value", "string", "arrays"]}
        compare({"Training in Rust": [rust, model, "train"], **from_ruby}, laps)
        from_c = {f"C, from {form}": [c, model, form] for form in ["value", "floats"]}
        compare({"Evaluation in Rust": [rust, model, "evaluate"], **from_c}, laps)


main(*map(int, sys.argv[1:]))
