"""Programs in C and Ruby, run as their users would. They use the libraries that scripts/test has built."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def code_in(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M))


def compile_c(source, program, static=False):
    shared = [f"-L{BUILT}", f"-Wl,-rpath,{BUILT}", "-lcinetik"]
    library = [BUILT / "libcinetik.a", "-lm", "-ldl"] if static else shared
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("cc", *strict, source, f"-I{ROOT}/crates/c/include", *library, "-pthread", "-o", program)
    return program


def numbers_after(label, output):
    return [float(word) for line in output.splitlines() if line.startswith(f"{label}:") for word in line.split()[1:]]


@pytest.fixture(scope="session")
def c_example(tmp_path_factory):
    return compile_c(ROOT / "examples/c/evaluate.c", tmp_path_factory.mktemp("c") / "evaluate")
