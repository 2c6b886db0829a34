"""`optimized_rnnstack` as ordinary recurrences."""

from typing import Any

import numpy as np

from .. import ops
from ..ops.functions import Function
from ..variables import Parameter
from .converter import convert

__all__ = ["convert_optimized_rnnstack"]

_GATES = {"lstm": 4, "gru": 3, "rnnTanh": 1, "rnnReLU": 1}


def convert_optimized_rnnstack(cudnn_model: Function) -> Function:
    """A copy of the model with the same outputs, in which each `optimized_rnnstack` is made of products and delays.

    Cinetik runs the op on any device. The copy is for CNTK itself, which needs a GPU for it.
    """
    unpacked: dict[Any, list[list[Parameter]]] = {}

    def recurrences(node: Function) -> Function:
        weights, x = sorted(node.inputs, key=lambda operand: bool(operand.dynamic_axes))
        kind, size, layers = (node.attributes[key] for key in ("recurrentOp", "hiddenSize", "numLayers"))
        directions = 1 + node.attributes["bidirectional"]
        if weights not in unpacked:
            widths = [x.shape[0]] * directions + [size * directions] * directions * (layers - 1)
            unpacked[weights] = _unpack(weights.value, widths, size, _GATES[kind])
        cells = iter(unpacked[weights])
        for _ in range(layers):
            delays = (ops.sequence.past_value, ops.sequence.future_value)[:directions]
            passes = [_recurrence(kind, x, delay, *next(cells)) for delay in delays]
            x = ops.splice(*passes) if directions > 1 else passes[0]
        return ops.alias(x, name=node.name)

    return convert(cudnn_model, lambda node: node.op_name == "OptimizedRNNStack", recurrences)


def _unpack(packed: Any, widths: list[int], size: int, gates: int) -> list[list[Parameter]]:
    """For each layer and direction: the input's matrix and the state's, and their two biases."""
    lengths = [gates * size * columns for width in widths for columns in (width, size)] + [gates * size] * 2 * len(
        widths
    )
    parts = np.split(packed.ravel(), np.cumsum(lengths)[:-1])
    matrices = [np.ascontiguousarray(part.reshape(gates * size, -1).T) for part in parts[: 2 * len(widths)]]
    cells = zip(matrices[::2], matrices[1::2], parts[len(matrices) :: 2], parts[len(matrices) + 1 :: 2])
    names = "W", "H", "b", "bH"
    return [[ops.parameter(init=it, dtype=it.dtype, name=name) for it, name in zip(cell, names)] for cell in cells]


def _recurrence(kind: str, x: Any, delay: Any, *parameters: Parameter) -> Function:
    input_matrix, state_matrix, input_bias, state_bias = parameters
    size = state_matrix.shape[0]
    h, c = (ops.placeholder(size, x.dynamic_axes) for _ in range(2))
    given, carried = ops.times(x, input_matrix) + input_bias, ops.times(h, state_matrix) + state_bias

    def gates(joined: Any) -> list[Any]:
        return [joined[start : start + size] for start in range(0, _GATES[kind] * size, size)]

    if kind == "lstm":
        admit, keep, candidate, emit = gates(given + carried)
        memory = ops.sigmoid(keep) * c + ops.sigmoid(admit) * ops.tanh(candidate)
        states = {h: ops.sigmoid(emit) * ops.tanh(memory), c: memory}
    elif kind == "gru":
        reset, update = map(ops.sigmoid, gates(given + carried)[:2])
        states = {h: update * h + (1 - update) * ops.tanh(gates(given)[2] + reset * gates(carried)[2])}
    else:
        states = {h: (ops.tanh if kind == "rnnTanh" else ops.relu)(given + carried)}
    return states[h].replace_placeholders({before: delay(now).output for before, now in states.items()})
