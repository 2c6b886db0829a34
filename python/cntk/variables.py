"""The variables of a graph: inputs, outputs, placeholders, parameters and constants."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from . import _cinetik
from ._cinetik import VariableMixin
from .axis import Axis
from .default_options import default_override_or, get_default_override
from .device import DeviceDescriptor
from .tensor import ArrayMixin, TensorOpsMixin

__all__ = ["Constant", "Parameter", "Record", "Variable", "VariableMixin"]

_closed_to_parameters: ContextVar[str] = ContextVar("closed_to_parameters", default="")


@contextmanager
def without_new_parameters(place: str) -> Iterator[None]:
    """Makes it an error to create a parameter, as CNTK does in code that reads as if it ran at every step."""
    outer = _closed_to_parameters.set(place)
    try:
        yield
    finally:
        _closed_to_parameters.reset(outer)


class Record(dict[str, Any]):
    """Named values that read as attributes too, and do not change: `Record(x=1).x`."""

    def __init__(self, **args_dict: Any) -> None:
        super().__init__(args_dict)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the record has no '{name}', only {', '.join(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a record cannot be changed: use updated_with")

    def updated_with(self, **kwargs: Any) -> "Record":
        """A copy with these values added or replaced."""
        return type(self)(**(self | kwargs))


class VariableType(Record):
    """The type of an argument in a signature, as keyword arguments of `input_variable`."""

    def __call__(self) -> NoReturn:
        # Being callable lets it stand as a type in annotations.
        raise TypeError(f"{self} is a type: make a variable of it with input_variable(**type)")

    def __str__(self) -> str:
        shape, axes = self.get("shape", (-2,)), self.get("dynamic_axes", ())
        if shape == (-2,):
            text = "tensor"
        elif shape == ():
            text = f"np.{np.dtype(self.get('dtype') or np.float32).name}"
        else:
            kind = "SparseTensor" if self.get("is_sparse") else "Tensor" if axes else "ParameterTensor"
            text = f"{kind}[{','.join(map(str, shape))}]"
        for axis in reversed(axes):
            if axis in (Axis.default_dynamic_axis(), *Axis.unknown_dynamic_axes()):
                text = f"Sequence[{text}]"
            elif axis.is_sequence_axis:
                text = f"SequenceOver[{axis.name}][{text}]"
        return text


class Variable(TensorOpsMixin, VariableMixin):
    """A symbolic value. Calling the class makes an input, as `input_variable` does."""

    _Type = VariableType

    def __new__(
        cls,
        shape: Any = None,
        dtype: Any = None,
        needs_gradient: bool = False,
        is_sparse: bool = False,
        dynamic_axes: Sequence[Axis] = Axis.default_input_variable_dynamic_axes(),
        name: str = "",
    ) -> "Variable":
        dtype = np.float32 if dtype is None else dtype
        return _cinetik.make_argument(True, name, shape, dtype, dynamic_axes, bool(is_sparse), bool(needs_gradient))

    def __copy__(self) -> "Variable":
        return self

    @property
    def _type(self) -> VariableType:
        names = ("shape", "dtype", "needs_gradient", "is_sparse", "dynamic_axes")
        return VariableType(**{name: getattr(self, name) for name in names})

    def has_batch_axis(self) -> bool:
        """Whether it has a value for each item of a minibatch."""
        return Axis.default_batch_axis() in self.dynamic_axes

    def has_sequence_axis(self) -> bool:
        """Whether it has a value for each step of a sequence."""
        return any(axis.is_sequence_axis for axis in self.dynamic_axes)

    def as_parameter(self) -> "Parameter":
        """This variable, if it is a parameter."""
        if not isinstance(self, Parameter):
            raise TypeError(f"{self} is not a Parameter")
        return self

    def as_constant(self) -> "Constant":
        """This variable, if it is a constant."""
        if not isinstance(self, Constant):
            raise TypeError(f"{self} is not a Constant")
        return self


class _Holder(ArrayMixin, Variable):
    """A variable that holds a value."""

    @property
    def value(self) -> Any:
        """A copy of the value as a NumPy array. Assigning an array of the same shape replaces it."""
        return self._value()

    @value.setter
    def value(self, value: Any) -> None:
        self._set_value(value)

    def set_value(self, value: Any) -> None:
        """Replaces the value."""
        self._set_value(value)


class Parameter(_Holder):
    """A variable whose value training changes.

    `init` is a number or an initializer for the given `shape`, or an array, which brings its own. A dimension of
    `InferredDimension` is settled by the first op that tells its size.
    """

    def __new__(
        cls,
        shape: Any = None,
        init: Any = None,
        dtype: Any = default_override_or(np.float32),
        device: DeviceDescriptor | None = None,
        name: str = "",
    ) -> "Parameter":
        if place := _closed_to_parameters.get():
            raise TypeError(f"a parameter cannot be made inside {place}: make it before, and use it there")
        dtype = get_default_override(None, dtype=dtype)
        init = 0 if init is None else init
        shape = None if isinstance(init, np.ndarray) and init.ndim else shape
        return VariableMixin.__new__(cls, _cinetik.make_holder(True, name, shape, _own_type(init, dtype), init))


class Constant(_Holder):
    """A variable whose value training leaves alone: an array, or one number throughout `shape`."""

    def __new__(
        cls,
        value: Any = None,
        shape: Any = None,
        dtype: Any = default_override_or(np.float32),
        device: DeviceDescriptor | None = None,
        name: str = "",
    ) -> "Constant":
        if value is None and shape is None:
            raise ValueError("a constant needs a value or a shape")
        dtype = get_default_override(None, dtype=dtype)
        value = 0 if value is None else value
        return VariableMixin.__new__(cls, _cinetik.make_holder(False, name, shape, _own_type(value, dtype), value))


def _own_type(init: Any, dtype: Any) -> Any:
    """`dtype` if there is one, else that of an array of floats, else `float32`."""
    if dtype is not None:
        return dtype
    is_array = isinstance(init, np.ndarray | _cinetik.NDArrayView)
    return init.dtype if is_array and np.issubdtype(init.dtype, np.floating) else np.float32
