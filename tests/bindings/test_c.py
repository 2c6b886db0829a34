import numpy as np
import pytest
from conftest import ROOT, code_in, compile_c, numbers_after, run

import cntk as C

VALGRIND = ["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=1"]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    layers = [C.layers.Embedding(4), C.layers.Recurrence(C.layers.LSTM(8)), C.layers.Dense(3)]
    model = C.layers.Sequential(layers)(C.sequence.input_variable(1000, is_sparse=True, name="words"))
    path = tmp_path_factory.mktemp("models") / "tagger.model"
    model.save(str(path))
    return path, lambda words: model.eval(C.Value.one_hot([words], 1000))[0]


def test_the_interface(tmp_path):
    C.layers.Recurrence(C.plus)(C.sequence.input_variable(2, name="x")).save(str(tmp_path / "sums"))
    words = C.input_variable(3, np.float64, is_sparse=True, name="words")
    rows = C.times(words, np.arange(1.0, 7.0).reshape(3, 2))
    (rows * C.input_variable(1, np.float64, name="scale")).save(str(tmp_path / "lookup"))
    program = compile_c(ROOT / "crates/c/tests/interface.c", tmp_path / "interface")
    run(program, tmp_path / "sums", tmp_path / "lookup")
    run(*VALGRIND, program, tmp_path / "sums", tmp_path / "lookup")


def test_the_example_agrees_with_python_and_is_clean_under_valgrind(c_example, tagger):
    path, evaluate = tagger
    output = run(*VALGRIND, c_example, path)
    assert "input words: sparse sequences of [1000]" in output
    for label in ["result", "streamed"]:
        np.testing.assert_allclose(numbers_after(label, output), evaluate([0, 1, 2, 3]).ravel(), atol=1e-6)


def test_the_static_library_gives_the_same(c_example, tagger, tmp_path):
    static = compile_c(ROOT / "examples/c/evaluate.c", tmp_path / "evaluate", static=True)
    assert run(static, tagger[0]) == run(c_example, tagger[0])


def test_the_guide(tagger, tmp_path):
    path, evaluate = tagger
    (tmp_path / "page.c").write_text(code_in("c.md", "c"))
    output = run(compile_c(tmp_path / "page.c", tmp_path / "page"), cwd=path.parent)
    np.testing.assert_allclose(numbers_after("scores", output), evaluate([7, 42, 3, 99])[-1], atol=1e-5)
