import ast
import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import cntk as C


def test_the_stubs_match_the_op_table():
    stubs = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate_stubs.py"))["stubs"]()
    stale = [path.name for path, text in stubs.items() if path.read_text() != text]
    assert not stale, "run scripts/generate_stubs.py"


def test_the_native_classes_match_their_stubs():
    stub = ast.parse(Path(C.__file__).with_name("_cinetik.pyi").read_text())
    classes = [node for node in stub.body if isinstance(node, ast.ClassDef)]
    assert classes
    for node in classes:
        declared = {item.name if isinstance(item, ast.FunctionDef) else item.target.id for item in node.body}
        actual = set(vars(getattr(C._cinetik, node.name)))
        assert {name for name in declared ^ actual if not name.startswith("_")} == set(), node.name


def test_every_entry_is_bound_with_its_doc():
    entries = [(space, op) for space in C._cinetik.namespaces() for op in C._cinetik.ops_in(space)]
    assert len(entries) > 100
    for namespace, op in entries:
        assert op.doc
        assert getattr(sys.modules[C._table.MODULES[namespace]], op.name).__doc__


def test_signatures_are_real():
    assert str(inspect.signature(C.times)) == "(left, right, output_rank=1, infer_input_rank_to_map=-1, name='')"
    assert str(inspect.signature(C.splice)) == "(*inputs, axis=-1, name='')"


def test_associative_ops_take_any_number_of_operands():
    total = C.plus(1, 2, 3, 4, 5, name="total")
    assert (total.eval(), total.name) == (15, "total")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: C.times(x), r"times\(\) is missing its argument 'right'"),
        (lambda x: C.tanh(x, "a", "b"), "at most 2 arguments"),
        (lambda x: C.tanh(x, nme="a"), "unexpected keyword argument 'nme'"),
        (lambda x: C.tanh(x, x=x), "multiple values for argument 'x'"),
        (lambda x: C.times(x, x, output_rank="1"), "times: argument 'output_rank': expected an integer, found str"),
        (lambda x: C.plus(x, object()), "plus: argument 'right': expected numbers"),
    ],
)
def test_a_wrong_call_names_the_op_and_the_argument(call, message):
    with pytest.raises(TypeError, match=message):
        call(C.input_variable(2))


def test_importing_does_not_import_scipy():
    check = "import sys, cntk; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
