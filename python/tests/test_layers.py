import inspect
import json

import numpy as np
import pytest
from layer_cases import CASES, RECORD, observe

import cntk as C
from cntk import layers as L

RECORDED = json.loads(RECORD.read_text())


@pytest.mark.parametrize("name", CASES)
def test_layer_agrees_with_cntk(name):
    found, expected = observe(name), RECORDED[name]
    assert found["parameters"] == expected["parameters"]
    assert found["shapes"] == expected["shapes"]
    for values, recorded in zip(found["values"], expected["values"], strict=True):
        np.testing.assert_allclose(values, recorded, rtol=1e-4, atol=1e-5)


def test_applications_share_parameters():
    dense = L.Dense(2, name="shared")
    first, second = dense(C.input_variable(3)), dense(C.input_variable(3))
    assert first.parameters == second.parameters == dense.parameters
    assert first.shared.W.shape == (3, 2)


def test_default_options_reach_layers():
    with C.default_options(activation=C.relu, init=-1, bias=False, dtype=np.float64):
        clipped, plain = L.Dense(1), L.Dense(1, activation=None)
    x = C.input_variable(2, np.float64)
    assert [p.dtype for p in clipped.parameters] == [np.float64]
    assert [layer(x).eval(np.ones((1, 2))).item() for layer in (clipped, plain)] == [0, -2]
    with C.default_options_for(L.MaxPooling, pad=True):
        image = C.input_variable((1, 4, 4))
        assert [layer((3, 3))(image).shape for layer in (L.MaxPooling, L.AveragePooling)] == [(1, 4, 4), (1, 2, 2)]


def test_signatures_are_visible():
    assert list(inspect.signature(L.Recurrence).parameters)[:3] == ["step_function", "go_backwards", "initial_state"]


def test_arrays_initialise_layers():
    weights = np.arange(12).reshape(2, 3, 2)
    dense = L.Dense(2, init=weights, init_bias=[1, 2])(C.input_variable((2, 3)))
    np.testing.assert_array_equal(dense.eval(np.ones((1, 2, 3), np.float32)), [[31, 38]])


def test_one_seed_reproduces_a_model():
    def weights(seed):
        C.cntk_py.reset_random_seed(seed)
        model = L.For(range(2), lambda: L.Dense(3, bias=False))(C.input_variable(3))
        return np.array([p.value for p in model.parameters])

    np.testing.assert_array_equal(weights(5), weights(5))
    assert (weights(5) != weights(50)).all()
    assert (weights(5)[0] != weights(5)[1]).all()


def test_layers_tell_initializers_their_ranks():
    convolution = L.Convolution2D(3, 40, init=C.he_normal())(C.input_variable((30, 5, 5)))
    dense = L.Dense((20, 10), init=C.xavier())(C.input_variable(100))
    assert convolution.W.value.var() == pytest.approx(2 / 270, rel=0.05)
    assert dense.W.value.var() == pytest.approx(1 / 100, rel=0.05)


def test_normalising_a_constant_row_has_a_finite_gradient():
    x = C.input_variable(4, needs_gradient=True)
    weighted = L.LayerNormalization()(x) * np.arange(4, dtype=np.float32)
    assert np.isfinite(weighted.grad({x: np.ones((1, 4), np.float32)})).all()


def test_groups_divide_the_channels():
    assert L.Convolution2D(3, 4, groups=2)(C.input_variable((6, 5, 5))).W.shape == (4, 3, 3, 3)


def test_a_step_may_use_an_argument_of_the_enclosing_function():
    @C.Function
    def discounted(rewards: L.Sequence[L.Tensor[1]], discount: L.Tensor[1]):
        return L.Fold(lambda total, reward: total * discount + reward, go_backwards=True)(rewards)

    np.testing.assert_allclose(discounted([np.float32([[1], [2], [4]])], np.float32([[0.5]])), [[3]])


@pytest.mark.parametrize(
    "make, error, words",
    [
        (lambda: L.Dense(2, input_rank=1, map_rank=1), ValueError, "Dense.*not both"),
        (lambda: L.Dense(2, init=None), ValueError, "init"),
        (lambda: L.Dense(2, inits=1), TypeError, "Dense.*inits"),
        (lambda: L.Dense(2, init=np.ones((3, 4))), ValueError, r"Dense.*\(3, 4\)"),
        (lambda: L.LSTM((2, 2)), ValueError, "vector"),
        (lambda: L.LSTM(0), ValueError, "LSTM.*at least one"),
        (lambda: L.GRU(4, 5), ValueError, "GRU.*5.*4"),
        (lambda: L.Recurrence(L.LSTM(2), initial_state=(0, 1, 2)), ValueError, "2 states, but 3"),
        (lambda: L.Recurrence(lambda a, b, x: a + b + x), TypeError, "3 arguments and returns 1"),
        (lambda: L.Recurrence(L.GRU(2))(C.input_variable(3)), RuntimeError, "no sequence axis"),
        (lambda: L.Convolution((3, 3), 2, strides=(1, 1, 1)), ValueError, "strides has 3"),
        (lambda: L.Convolution((0, 3), 2), ValueError, r"\(0, 3\)"),
        (lambda: L.Convolution(3, 2, sequential=True, strides=2), ValueError, "SequentialConvolution"),
        (lambda: L.MaxPooling((0, 2))(C.input_variable((1, 4, 4))), ValueError, "MaxPooling"),
        (lambda: L.PastValueWindow(0, -2), ValueError, "not 0"),
        (lambda: L.AttentionModel(4, attention_span=3), ValueError, "both"),
        (lambda: L.UnfoldFrom(C.tanh, length_increase=0), ValueError, "length_increase"),
        (lambda: C.normal(-1), ValueError, "positive"),
    ],
)
def test_bad_options_are_named(make, error, words):
    with pytest.raises(error, match=words):
        make()
