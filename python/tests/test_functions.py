import numpy as np
import pytest

import cntk as C
from cntk.layers.typing import Sequence, Tensor


def test_a_traced_function_keeps_the_order_of_its_parameters():
    @C.Function
    def subtract(a, b, scale=2):
        return (b - a) * scale

    assert [argument.name for argument in subtract.arguments] == ["a", "b"]
    x, y = C.input_variable(1), C.input_variable(1)
    assert subtract(x, y).eval({x: [[1]], y: [[4]]}) == 6
    assert subtract(b=x, a=y).eval({x: [[1]], y: [[4]]}) == -6


def test_annotations_make_inputs():
    @C.Function
    def total(steps: Sequence[Tensor[2]], offset: Tensor[2]):
        return offset + C.sequence.reduce_sum(steps)

    assert str(total) == "Composite(steps: Sequence[Tensor[2]], offset: Tensor[2]) -> Tensor[2]"
    assert total([[[1, 2], [3, 4]]], [[10, 20]]).tolist() == [[14, 26]]


def test_with_signature_and_update_signature_make_inputs():
    typed = C.Function.with_signature(Tensor[3])(lambda a: a + 1)
    late = C.Function(lambda a: a + 1)
    late.update_signature(3)
    assert typed.shape == late.shape == (3,)
    assert typed.arguments[0].is_input and late.arguments[0].is_input


@pytest.mark.parametrize("decorate", [C.Function, C.BlockFunction("Inner", "inner")])
def test_an_inner_function_captures_the_outer_ones_arguments(decorate):
    @C.Function
    def outer(a: Tensor[1], b: Tensor[1]):
        inner = decorate(lambda c: c - b)
        return inner(inner(a))

    assert outer([[10]], [[3]]) == 4


def test_tracing_names_what_is_wrong_with_the_arguments():
    stray = C.input_variable(1, name="stray")
    with pytest.raises(TypeError, match="stray"):
        C.Function(lambda a: a + stray)
    with pytest.raises(TypeError, match="does not use its arguments b"):
        C.Function(lambda a, b: a + 1)
    with pytest.raises(TypeError, match="found int"):
        C.Function(lambda a: 1)


def test_a_call_names_what_is_wrong_with_the_arguments():
    add, x = C.Function(lambda a, b: a + b), C.input_variable(1)
    with pytest.raises(TypeError, match="takes 2 arguments"):
        add(x)
    with pytest.raises(TypeError, match="keyword argument 'a'"):
        add(x, a=x)
    with pytest.raises(TypeError, match="argument 'b' is given data"):
        add(x, 1)


def test_composition_passes_all_outputs_on():
    both = C.Function(lambda a: (a + 1, a * 2))
    x = C.input_variable(1)
    assert (both >> C.minus)(x).eval([[5]]) == -4
    assert (both >> (C.negate, C.square))(x)([[5]]) == (-6, 100)
    assert (C.Function(C.negate) << (lambda a: a + 1))(x).eval([[5]]) == -6


def test_attributes_are_looked_up_by_name():
    hidden, last = C.layers.Dense(3, name="hidden"), C.layers.Dense(1, name="last")
    model = last(hidden(C.input_variable(2, name="x")))
    assert (model.hidden.W, model.last.W, model.W) == (hidden.W, last.W, last.W)
    assert (model.hidden.W.shape, model.x.shape, model.shape) == ((2, 3), (2,), (1,))
    with pytest.raises(AttributeError, match="absent"):
        _ = model.absent


@pytest.mark.parametrize(("method", "result", "parameters"), [("share", 5, 1), ("clone", 2, 1), ("freeze", 2, 0)])
def test_clone_methods(method, result, parameters):
    weight = C.parameter(1, init=2)
    copy = (C.input_variable(1) * weight).clone(method)
    weight.value = [5]
    assert (copy.eval([[1]]), len(copy.parameters)) == (result, parameters)


@pytest.mark.parametrize(
    "index",
    [np.s_[1:], np.s_[:, -2:], np.s_[..., 1:4:2], np.s_[::-1], np.s_[:, 2:0:-1], np.s_[..., ::-2], np.s_[:, [2, 0]]],
)
def test_slices_are_numpys(index):
    array = np.arange(60.0).reshape(3, 4, 5)
    assert np.array_equal(C.constant(array)[index].eval(), array[index])


def test_an_integer_index_keeps_its_axis():
    assert C.input_variable((3, 4))[-1, np.int64(2)].shape == (1, 1)
    with pytest.raises(IndexError, match="NoneType"):
        C.input_variable(3)[None]
    with pytest.raises(TypeError, match="iterated"):
        list(C.placeholder())


def test_operators_take_arrays_on_either_side_without_losing_precision():
    x = C.input_variable(2, np.float64)
    result = (np.ones(2) - abs(-x) / 2 * [0.1, 0.2]) @ np.eye(2)
    assert result.eval([[2, 2]]).tolist() == [[0.9, 0.8]]


def test_custom_attributes_live_in_the_graph():
    function = C.input_variable(1) + 1
    function.custom_attributes["notes"] = {"sizes": [1, -2], "rate": 0.5}
    assert function.clone("share").custom_attributes == {"notes": {"sizes": [1, -2], "rate": 0.5}}
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested more than"):
        function.custom_attributes["endless"] = endless


def test_reprs_name_kinds_axes_and_shapes():
    x = C.sequence.input_variable((2, 3), name="x")
    assert repr(x) == "Input('x', [#, *], [2 x 3])"
    assert repr(C.tanh(x, name="y")) == "Composite(Tanh): Input('x', [#, *], [2 x 3]) -> Output('y', [#, *], [2 x 3])"
    assert str(C.tanh(x, name="y")) == "y: Tanh(x: Sequence[Tensor[2,3]]) -> Sequence[Tensor[2,3]]"


def test_default_options_nest_and_end():
    def chosen(layer):
        return C.get_default_override(layer, bias=C.default_override_or("own"))

    with C.default_options(bias="outer"), C.default_options_for(min, bias="inner"):
        assert (chosen(min), chosen(max), C.get_default_override(min, bias="given")) == ("inner", "outer", "given")
    assert chosen(min) == "own"


def test_plot_writes_every_edge(tmp_path):
    x = C.input_variable(2, name='a "quoted" name')
    text = C.logging.plot(C.tanh(x) + x, tmp_path / "model.dot")
    assert [line.partition("(")[0] for line in text.splitlines()] == ["Tanh", "Plus"]
    dot = (tmp_path / "model.dot").read_text()
    assert dot.count(" -> ") == 3
    assert r"a \"quoted\" name" in dot


def test_a_long_chain_is_built_run_and_freed():
    x = chain = C.input_variable(1)
    for _ in range(20_000):
        chain = chain + 1
    assert chain.eval({x: [[0]]}) == 20_000


def test_reprs_of_trainers_and_sources_say_what_they_hold():
    loss = C.reduce_sum(C.input_variable(2, name="x") * C.parameter(2), name="loss")
    text = repr(C.Trainer(None, loss, C.sgd(loss.parameters, 0.25)))
    assert text.startswith("Trainer(loss=loss: ") and text.endswith("[Learner(1 parameters, learning_rate=0.25)])")
    assert repr(C.io.MinibatchSourceFromData({"x": np.ones((3, 2), np.float32)})) == "MinibatchSourceFromData(x([2]))"
