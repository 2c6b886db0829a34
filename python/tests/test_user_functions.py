import gc
import weakref

import numpy as np
import pytest

import cntk as C
from cntk.ops.functions import UserFunction


class Scale(UserFunction):
    def __init__(self, x, factor=3):
        super().__init__([x], name="scale")
        self.factor = factor

    def infer_outputs(self):
        return [C.output_variable(self.inputs[0].shape, self.inputs[0].dtype, self.inputs[0].dynamic_axes)]

    def scaled(self, data):
        return [steps * self.factor for steps in data] if isinstance(data, list) else data * self.factor

    def forward(self, argument, device=None, outputs_to_retain=None):
        return None, self.scaled(argument)

    def backward(self, state, root_gradients):
        return self.scaled(root_gradients)

    def serialize(self):
        return {"factor": self.factor}

    @staticmethod
    def deserialize(inputs, name, state):
        return Scale(inputs[0], state["factor"])


class SumAndProduct(UserFunction):
    def infer_outputs(self):
        return [C.output_variable(x.shape, x.dtype, x.dynamic_axes) for x in self.inputs]

    def forward(self, arguments, outputs, device=None, outputs_to_retain=None):
        a, b = arguments
        outputs.update(zip(self.outputs, (a + b, a * b)))
        return arguments

    def backward(self, state, root_gradients, variables):
        of_sum, of_product = (root_gradients[output] for output in self.outputs)
        variables.update(zip(self.inputs, (of_sum + of_product * other for other in state[::-1])))


def test_several_inputs_and_outputs():
    a, b = C.input_variable(1, needs_gradient=True), C.input_variable(1, needs_gradient=True)
    total, product = C.user_function(SumAndProduct([a, b]))
    gradients, result = (total * 10 + product).grad({a: [[2]], b: [[3]]}, [a, b], outputs=[product])
    assert (result, gradients[a], gradients[b]) == (6, 13, 12)


def test_inside_a_recurrence():
    x = C.sequence.input_variable(1, needs_gradient=True)
    running = C.layers.Recurrence(lambda state, step: C.user_function(Scale(state + step)))(x)
    data = [np.ones((3, 1), np.float32), np.ones((1, 1), np.float32)]
    gradients, results = running.grad({x: data}, [x], [running.output])
    assert [steps.ravel().tolist() for steps in results] == [[3, 12, 39], [3]]
    assert [steps.ravel().tolist() for steps in gradients] == [[39, 12, 3], [3]]


def test_state_survives_a_model_file(tmp_path):
    C.user_function(Scale(C.input_variable(1), 7)).save(str(tmp_path / "model"))
    assert C.load_model(str(tmp_path / "model")).eval([[2]]) == 14


def test_an_exception_passes_through():
    class Refusing(Scale):
        def forward(self, argument, device=None, outputs_to_retain=None):
            raise ZeroDivisionError("on purpose")

    with pytest.raises(ZeroDivisionError, match="on purpose"):
        C.user_function(Refusing(C.input_variable(1))).eval([[1]])


def test_a_result_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"shape \(1, 3\) does not hold samples of shape \(1\)"):
        C.user_function(Scale(C.input_variable(1), np.ones(3))).eval([[1]])


def test_the_graph_keeps_the_instance_alive_and_no_longer():
    instance = Scale(C.input_variable(1))
    model, is_alive = C.user_function(instance) + 1, weakref.ref(instance)
    del instance
    gc.collect()
    assert model.eval([[1]]) == 4
    del model
    gc.collect()
    assert is_alive() is None
