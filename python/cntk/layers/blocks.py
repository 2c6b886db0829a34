"""The step functions of recurrences, and other small parts."""

import warnings
from typing import Any, NoReturn

from ..default_options import default_override_or
from ..ops import as_composite, placeholder, sigmoid, tanh
from ..ops.functions import BlockFunction as BlockFunction
from ..ops.functions import Function
from ..variables import Variable
from ._build import GLOROT, NO, YES, ZERO, Applied, Flag, Init, Shape, build, dtype, identity, overridable, traced

__all__ = ["GRU", "LSTM", "ForwardDeclaration", "RNNStep", "RNNUnit", "Stabilizer", "UntestedBranchError", "identity"]

InferredDimension = -1


def _cell(layer: str, shape: Shape, cell_shape: Shape | None, activation: Any, **options: Any) -> Function:
    def size(shape: Any) -> Any:
        if isinstance(shape, list | tuple) and len(shape) != 1:
            raise ValueError(f"{layer}: a state is a vector, so it cannot have shape {shape}")
        return shape[0] if isinstance(shape, list | tuple) else shape

    step = traced(activation or identity)
    return build(layer, size=size(shape), cell_size=size(cell_shape), activation=step, data_type=dtype(), **options)


@overridable
def LSTM(
    shape: Shape,
    cell_shape: Shape | None = None,
    activation: Applied = default_override_or(tanh),
    use_peepholes: Flag = NO,
    init: Init = GLOROT,
    init_bias: Init = ZERO,
    enable_self_stabilization: Flag = NO,
    name: str = "",
) -> Function:
    """The long short-term memory cell `(h, c, x) -> (h, c)`, for `Recurrence` and its kin.

    The columns of `W`, `H` and `b` are the input gate, the candidate, the forget gate and the output gate. With a
    `cell_shape`, `c` has that shape and a matrix `P` projects `h` to `shape`. Peepholes let the gates see `c`.
    """
    options = {"init": init, "init_bias": init_bias, "self_stabilization": enable_self_stabilization, "name": name}
    return _cell("Lstm", shape, cell_shape, activation, peepholes=use_peepholes, **options)


@overridable
def GRU(
    shape: Shape,
    cell_shape: Shape | None = None,
    activation: Applied = default_override_or(tanh),
    init: Init = GLOROT,
    init_bias: Init = ZERO,
    enable_self_stabilization: Flag = NO,
    name: str = "",
) -> Function:
    """The gated recurrent unit `(h, x) -> h`, for `Recurrence` and its kin.

    The columns of `W` and `b` are the update gate, the reset gate and the candidate. `H` feeds the two gates. `H1`
    feeds the candidate, after the reset gate has been applied.
    """
    options = {"init": init, "init_bias": init_bias, "self_stabilization": enable_self_stabilization, "name": name}
    return _cell("Gru", shape, cell_shape, activation, **options)


@overridable
def RNNStep(
    shape: Shape,
    cell_shape: Shape | None = None,
    activation: Applied = default_override_or(sigmoid),
    init: Init = GLOROT,
    init_bias: Init = ZERO,
    enable_self_stabilization: Flag = NO,
    name: str = "",
) -> Function:
    """The plain recurrent cell `(h, x) -> activation(x @ W + h @ H + b)`, for `Recurrence` and its kin."""
    options = {"init": init, "init_bias": init_bias, "self_stabilization": enable_self_stabilization, "name": name}
    return _cell("RnnStep", shape, cell_shape, activation, **options)


@overridable
def RNNUnit(
    shape: Shape,
    cell_shape: Shape | None = None,
    activation: Applied = default_override_or(sigmoid),
    init: Init = GLOROT,
    init_bias: Init = ZERO,
    enable_self_stabilization: Flag = NO,
    name: str = "",
) -> Function:
    """The former name of `RNNStep`."""
    warnings.warn("RNNUnit is now called RNNStep", DeprecationWarning, stacklevel=3)
    return RNNStep(shape, cell_shape, activation, init, init_bias, enable_self_stabilization, name)


@overridable
def Stabilizer(steepness: float = 4, enable_self_stabilization: Flag = YES, name: str = "") -> Function:
    """Multiplies by one learned positive number, which starts at 1. If it is not enabled, it does nothing."""
    return (
        build("Stabilizer", steepness=steepness, data_type=dtype(), name=name)
        if enable_self_stabilization
        else identity
    )


def ForwardDeclaration(name: str = "forward_declaration") -> Variable:
    """A placeholder for a value that is defined later in terms of it. Its `resolve_to(value)` closes the loop."""
    declared: Any = placeholder(name=name)

    def resolve_to(value: Any) -> None:
        graph = value if isinstance(value, Function) else as_composite(value.owner)
        graph.replace_placeholders({declared: value})

    declared.resolve_to = resolve_to
    return declared


def UntestedBranchError(name: str) -> NoReturn:
    """Raises `NotImplementedError`."""
    raise NotImplementedError(f"{name} is not implemented")
