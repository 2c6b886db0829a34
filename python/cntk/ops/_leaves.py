"""The variables from which graphs start."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _cinetik
from ..axis import Axis
from ..default_options import default_override_or, get_default_override
from ..device import DeviceDescriptor
from ..variables import Constant, Parameter, Variable

__all__ = ["constant", "input", "input_variable", "output_variable", "parameter", "placeholder"]


def input_variable(
    shape: Any,
    dtype: Any = default_override_or(np.float32),
    needs_gradient: bool = False,
    is_sparse: bool = False,
    dynamic_axes: Sequence[Axis] = (Axis.default_batch_axis(),),
    name: str = "",
) -> Variable:
    """A variable whose values come with each minibatch. `shape` is that of one sample."""
    dtype = get_default_override(input_variable, dtype=dtype)
    return Variable(shape, dtype, needs_gradient, is_sparse, dynamic_axes, name)


def input(
    shape: Any,
    dtype: Any = default_override_or(np.float32),
    needs_gradient: bool = False,
    is_sparse: bool = False,
    dynamic_axes: Sequence[Axis] = (Axis.default_batch_axis(),),
    name: str = "",
) -> Variable:
    """The old name of `input_variable`."""
    warnings.warn("input is the old name of input_variable", DeprecationWarning, stacklevel=2)
    return input_variable(shape, dtype, needs_gradient, is_sparse, dynamic_axes, name)


def placeholder(shape: Any = None, dynamic_axes: Sequence[Axis] | None = None, name: str = "") -> Variable:
    """A variable to be replaced later, when a function is applied or a loop is closed. What is `None` is inferred."""
    # CNTK takes any word in the place of the shape for a vector of a size to be inferred.
    shape = -1 if isinstance(shape, str) else shape
    return _cinetik.make_argument(False, name, shape, None, dynamic_axes, False, False)


def output_variable(
    shape: Any, dtype: Any, dynamic_axes: Sequence[Axis], needs_gradient: bool = True, name: str = ""
) -> Variable:
    """Declares an output of a user function, for `UserFunction.infer_outputs` to return."""
    return _cinetik.make_argument(False, name, shape, dtype, dynamic_axes, False, bool(needs_gradient))


def parameter(
    shape: Any = None, init: Any = None, dtype: Any = None, device: DeviceDescriptor | None = None, name: str = ""
) -> Parameter:
    """A `Parameter`. Without a `dtype` it has that of an array of floats given as `init`, or else `float32`."""
    return Parameter(shape, init, dtype, device, name)


def constant(
    value: Any = None, shape: Any = None, dtype: Any = None, device: DeviceDescriptor | None = None, name: str = ""
) -> Constant:
    """A `Constant`. Without a `dtype` it has that of an array of floats given as `value`, or else `float32`."""
    return Constant(value, shape, dtype, device, name)
