"""The operators and indexing of variables and functions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._table import static as ops

if TYPE_CHECKING:
    from .ops.functions import Function

Operand: TypeAlias = Union["TensorOpsMixin", ArrayLike]

AVAILABLE_TENSOR_OPS = "abs add div getitem matmul mul radd rdiv rmatmul rmul rsub rtruediv sub truediv neg".split()  # noqa: SIM905


class TensorOpsMixin:
    """Arithmetic operators and indexing that build graphs."""

    # Makes `array + variable` one op rather than an array of ops.
    __array_ufunc__ = None

    def __add__(self, other: Operand) -> "Function":
        return ops.plus(self, other)

    def __radd__(self, other: Operand) -> "Function":
        return ops.plus(other, self)

    def __sub__(self, other: Operand) -> "Function":
        return ops.minus(self, other)

    def __rsub__(self, other: Operand) -> "Function":
        return ops.minus(other, self)

    def __mul__(self, other: Operand) -> "Function":
        return ops.element_times(self, other)

    def __rmul__(self, other: Operand) -> "Function":
        return ops.element_times(other, self)

    def __truediv__(self, other: Operand) -> "Function":
        return ops.element_divide(self, other)

    def __rtruediv__(self, other: Operand) -> "Function":
        return ops.element_divide(other, self)

    def __matmul__(self, other: Operand) -> "Function":
        return ops.times(self, other)

    def __rmatmul__(self, other: Operand) -> "Function":
        return ops.times(other, self)

    def __neg__(self) -> "Function":
        return ops.negate(self)

    def __abs__(self) -> "Function":
        return ops.abs(self)

    def __getitem__(self, index: Any) -> Any:
        """Slices static axes as NumPy does, except that an integer keeps its axis, with size 1."""
        indices = index if isinstance(index, tuple) else (index,)
        if sum(item is Ellipsis for item in indices) > 1:
            raise IndexError("an index can have only one ellipsis")
        result, offset = self, 0
        for position, item in enumerate(indices):
            if item is Ellipsis:
                offset = len(indices)
            else:
                result = _indexed(result, position - offset, item)
        return result

    def __iter__(self) -> Iterator[Any]:
        # Python would otherwise try 0, 1, 2, ... for ever on a variable of unknown shape.
        raise TypeError(f"{self!r} is symbolic, and cannot be iterated over")


def _indexed(x: TensorOpsMixin, axis: int, item: Any) -> TensorOpsMixin:
    if isinstance(item, int | np.integer):
        return ops.slice(x, axis, int(item), int(item) + 1)
    if isinstance(item, list | tuple):
        return ops.splice(*(_indexed(x, axis, each) for each in item), axis=axis)
    if not isinstance(item, slice):
        raise IndexError(f"an index must be an integer, a slice or a list of integers, not {type(item).__name__}")
    if item.step is None or item.step == 1:
        return ops.slice(x, axis, item.start or 0, item.stop or 0) if item.start or item.stop else x
    if item.step > 0:
        return ops.slice(x, axis, item.start or 0, item.stop or 0, item.step)
    # `slice` takes its range in rising order, and an end of 0 means the end of the axis.
    begin, end = (0 if bound is None else bound + 1 for bound in (item.stop, item.start))
    return ops.slice(x, axis, begin, end, item.step)


class ArrayMixin:
    """Conversion to NumPy for what holds a `value`."""

    value: Any

    def asarray(self) -> Any:
        """A copy of the value."""
        return self.value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        return np.asarray(self.value, dtype)
