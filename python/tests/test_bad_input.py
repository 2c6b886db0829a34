import numpy as np
import pytest

import cntk as C


@pytest.fixture
def x():
    return C.input_variable(2, name="x")


def test_mismatched_shapes(x):
    with pytest.raises(RuntimeError, match=r"Plus.*\(2\).*\(3\)"):
        x + C.input_variable(3)
    with pytest.raises(ValueError, match=r"Times.*\(2\).*\(3, 4\)"):
        C.times(x, C.parameter((3, 4)))


def test_mismatched_types(x):
    with pytest.raises(ValueError, match="Plus.*float32 and float64"):
        x + C.input_variable(2, np.float64)
    with pytest.raises(ValueError, match="dtype"):
        C.input_variable(2, np.complex64)


def test_a_constant_of_doubles_is_not_narrowed(x):
    with pytest.raises(ValueError, match="'scale'.*float64"):
        (x * C.constant(np.ones(2), name="scale")).eval([[1, 2]])


def test_an_axis_that_the_operand_lacks(x):
    with pytest.raises(ValueError, match="axis 3"):
        C.reduce_sum(x, 3)
    with pytest.raises(RuntimeError, match="PastValue.*no sequence axis"):
        C.sequence.past_value(x)


def test_sequences_of_unequal_lengths_on_one_axis():
    a, b = C.sequence.input_variable(1, name="a"), C.sequence.input_variable(1, name="b")
    with pytest.raises(ValueError, match="'b'"):
        (a + b).eval({a: [np.ones((2, 1))], b: [np.ones((3, 1))]})


def test_batches_of_unequal_sizes(x):
    y = C.input_variable(2, name="y")
    with pytest.raises(ValueError, match="'y'"):
        (x + y).eval({x: np.ones((2, 2)), y: np.ones((3, 2))})


def test_a_missing_argument(x):
    total = x + C.input_variable(2, name="y")
    with pytest.raises(ValueError, match="'y'"):
        total.eval({x: [[1, 2]]})
    with pytest.raises(ValueError, match="2 arguments"):
        total.eval([[1, 2]])
    with pytest.raises(ValueError, match="no argument is called 'z'"):
        total.eval({"z": [[1, 2]]})


@pytest.mark.parametrize("batch", [[], np.empty((0, 2), np.float32)])
def test_an_empty_batch(x, batch):
    with pytest.raises(ValueError, match="'x'.*empty|empty.*'x'"):
        (x + 1).eval({x: batch})


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.ones((4, 3)), ValueError, r"shape \(4, 3\) does not hold samples of shape \(2\)"),
        (np.ones((4, 3, 2)), ValueError, r"shape \(4, 3, 2\)"),
        ([[1, 2], [1, 2, 3]], ValueError, "item 1 of the batch"),
        ("text", TypeError, "expected numbers"),
        (None, TypeError, "expected numbers"),
        (np.ones((1, 2), complex), TypeError, "expected numbers"),
        (([[1, 2]], [True]), ValueError, "no sequence axis"),
    ],
)
def test_data_that_does_not_fit(x, data, error, message):
    with pytest.raises(error, match=message) as raised:
        (x + 1).eval({x: data})
    assert "'x'" in str(raised.value)


def test_a_cycle_without_a_delay(x):
    state = C.placeholder()
    total = C.plus(x, state, name="total")
    with pytest.raises(ValueError, match="total.*without a delay"):
        total.replace_placeholders({state: total.output})
    assert total.placeholders == (state,)


def test_a_placeholder_left_in_the_graph(x):
    with pytest.raises(ValueError, match="'hole'"):
        (x + C.placeholder(name="hole")).eval({x: [[1, 2]]})


def test_a_value_of_the_wrong_shape_for_a_parameter():
    with pytest.raises(ValueError, match=r"'w'.*\(3\) does not fit shape \(2\)"):
        C.parameter(2, name="w").value = np.ones(3)


def test_a_gradient_that_was_not_asked_for(x):
    with pytest.raises(ValueError, match="'x'"):
        (x * C.parameter(2)).grad({x: [[1, 2]]}, [x])


def test_a_window_of_nothing():
    with pytest.raises(ValueError, match="Pooling.*window"):
        C.pooling(C.input_variable((1, 4, 4)), C.MAX_POOLING, (0, 2))
