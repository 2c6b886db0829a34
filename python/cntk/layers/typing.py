"""Types for the arguments of a `@Function`, and for `update_signature`.

`Tensor[3, 4]` is a batch of matrices, `Sequence[SparseTensor[9]]` a batch of sequences of sparse vectors, and
`SequenceOver[axis][Tensor[5]]` has a sequence axis of its own. `input_variable(**Tensor[3])` makes an input of a type.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..axis import Axis
from ..ops._tracing import required_parameters
from ..ops.functions import _in_order
from ..variables import VariableType

__all__ = [
    "ParameterTensor",
    "Sequence",
    "SequenceOver",
    "SequenceOverMeta",
    "Signature",
    "SparseTensor",
    "Tensor",
    "tensor",
]

F = TypeVar("F", bound=Callable[..., Any])


class _Tensors:
    """Gives a type for a shape in brackets."""

    def __init__(self, is_sparse: bool, *dynamic_axes: Axis) -> None:
        self._is_sparse, self._dynamic_axes = is_sparse, dynamic_axes

    def __getitem__(self, shape: int | tuple[int, ...]) -> VariableType:
        shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        return VariableType(shape=shape, is_sparse=self._is_sparse, dynamic_axes=list(self._dynamic_axes))


class _Sequences:
    """Gives the type of sequences along `axis`, for the type of an item in brackets."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis

    def __getitem__(self, item: Any) -> Any:
        if item is float:
            item = Tensor[()]
        elif item is np.float32 or item is np.float64:
            item = Tensor[()].updated_with(dtype=item)
        if not isinstance(item, VariableType):
            raise TypeError(f"the items of a sequence have a type such as Tensor[3] or float, not {item!r}")
        return item.updated_with(dynamic_axes=[Axis.default_batch_axis(), self._axis])


class SequenceOverMeta(type):
    """Lets `SequenceOver` take an axis in brackets."""

    def __getitem__(cls, axis: Axis) -> _Sequences:
        return _Sequences(axis)


class SequenceOver(metaclass=SequenceOverMeta):
    """`SequenceOver[axis][Tensor[3]]`: sequences whose lengths need agree only with others over the same `axis`."""


Tensor = _Tensors(False, Axis.default_batch_axis())
SparseTensor = _Tensors(True, Axis.default_batch_axis())
ParameterTensor = _Tensors(False)
Sequence = _Sequences(Axis.default_dynamic_axis())
tensor = Tensor[-2]


def Signature(*args: Any, **kwargs: Any) -> Callable[[F], F]:
    """A decorator that annotates the parameters of a Python function with these types, by position or by name."""

    def annotate(f: F) -> F:
        names = [parameter.name for parameter in required_parameters(f)]
        f.__annotations__ = dict(zip(names, _in_order(names, args, kwargs)))
        return f

    return annotate
