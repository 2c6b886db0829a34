"""The gem, installed outside the checkout. Only its extension is not compiled anew."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import BUILT, ROOT, code_in, numbers_after, run

import cntk as C

MPIEXEC = [shutil.which("mpiexec.openmpi") or "mpiexec", "--allow-run-as-root", "--oversubscribe", "-n", 2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Where and with what environment to run Ruby."""
    home = tmp_path_factory.mktemp("gems")
    place = {"cwd": home, "env": {**os.environ, "GEM_HOME": str(home)}}
    run("gem", "build", "--output", home / "cinetik.gem", cwd=ROOT)
    library = f"--with-library={BUILT}/libcinetik_ruby.so"
    run("gem", "install", "--local", "--no-document", "cinetik.gem", "--", library, **place)
    return place


def example(name, installed):
    return next(installed["cwd"].glob(f"gems/cinetik-*/examples/ruby/{name}.rb"))


def train(name, installed, model, launcher=()):
    output = run(*launcher, "ruby", example(name, installed), model, **installed)
    assert float(re.fullmatch(r"held-out accuracy: ([\d.]+)% .*\n", output)[1]) > 90
    return C.load_model(str(model))


def test_the_gem_holds_a_whole_workspace(installed):
    sources = next(installed["cwd"].glob("gems/cinetik-*"))
    run("cargo", "tree", "--locked", "--package", "cinetik-ruby", "--features", "extension", cwd=sources)


def test_two_ranks_train_to_the_weights_of_one_process(installed, tmp_path):
    alone = train("classifier", installed, tmp_path / "alone")
    together = train("classifier", installed, tmp_path / "together", MPIEXEC)
    for one, other in zip(alone.parameters, together.parameters, strict=True):
        np.testing.assert_allclose(other.value, one.value, atol=1e-4)


def test_ranks_communicate(installed):
    output = run(*MPIEXEC, "ruby", ROOT / "tests/bindings/ranks.rb", **installed)
    assert sorted(output.split()) == ["0", "1"]


def test_an_exception_on_one_rank_ends_the_job(installed):
    script = "workers = CNTK.mpi_communicator; workers.is_main ? workers.barrier : raise('my fault')"
    command = [*map(str, MPIEXEC), "ruby", "-rcntk", "-e", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **installed)
    assert result.returncode != 0 and "worker 1 failed: RuntimeError: my fault" in result.stderr


def test_a_model_from_ruby_gives_the_same_outputs_everywhere(installed, c_example, tmp_path):
    path = tmp_path / "speakers.model"
    model = train("speakers", installed, path)
    frames = (np.arange(48) % 7).astype(np.float32).reshape(4, 12) / 10  # what the C example feeds
    np.save(tmp_path / "frames.npy", frames[None])
    script = f"puts CNTK::Function.load_model(ARGV[0]).eval({frames.tolist()}).to_vec"
    run(BUILT / "cinetik", "eval", path, tmp_path / "frames.npy", "--to", tmp_path / "scores.npy")
    from_ruby = [float(line) for line in run("ruby", "-rcntk", "-e", script, path, **installed).split()]
    for scores in [
        model.eval([frames]),
        np.load(tmp_path / "scores.npy"),
        numbers_after("result", run(c_example, path)),
    ]:
        np.testing.assert_allclose(np.ravel(scores), from_ruby, atol=1e-5)


def test_the_guide(installed):
    (installed["cwd"] / "examples").symlink_to(ROOT / "examples")
    # Each `value # => expected` of the page becomes a check.
    script = re.sub(
        r"^(.+?) +# => (.+)$", r"(\1).then { raise _1.inspect unless _1 == \2 }", code_in("ruby.md", "ruby"), flags=re.M
    )
    run("ruby", "-e", script, **installed)
