import io

import numpy as np
import pytest

import cntk as C

STEPS = [np.linspace(-1, 1, 3 * length, dtype=np.float32).reshape(length, 3) for length in (4, 2)]


def assert_same(converted, original):
    for ours, theirs in zip(converted.eval(STEPS), original.eval(STEPS), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnnTanh", "rnnReLU"])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_an_rnn_stack_becomes_recurrences(cell, bidirectional):
    weights = C.parameter((C.InferredDimension, 2), init=C.uniform(0.5, seed=1))
    stack = C.optimized_rnnstack(C.sequence.input_variable(3), weights, 2, 2, bidirectional, cell)
    converted = C.misc.convert_optimized_rnnstack(stack)
    assert not C.logging.depth_first_search(converted, lambda x: getattr(x, "op_name", "") == "OptimizedRNNStack")
    assert_same(converted, stack)


def test_convert_reaches_into_blocks_and_loops():
    def model(activation):
        return C.layers.Recurrence(C.layers.RNNStep(2, activation=activation, init=0.3))(C.sequence.input_variable(3))

    converted = C.misc.convert(
        model(C.sigmoid), lambda node: "Sigmoid" in node.op_name, lambda node: C.sin(*node.inputs)
    )
    assert_same(converted, model(C.sin))


def test_the_debugger_stops_where_it_is_told():
    x = C.input_variable(2, name="x")
    out = io.StringIO()
    model = C.debugging.debug_model(C.negate(C.square(x, name="inner")), io.StringIO("u inner\np\n"), out)
    np.testing.assert_array_equal(model.eval({x: [[2, 3]]}), [[-4, -9]])
    assert ">>> [[4. 9.]]" in out.getvalue()


def test_a_dump_lists_layers_and_parameters(capsys):
    C.debugging.dump_function(C.layers.Dense(2, name="out")(C.input_variable(3)))
    assert {("Dense", "out"), ("Parameter", "W")} <= {
        tuple(line.split()[:2]) for line in capsys.readouterr().out.splitlines()
    }
