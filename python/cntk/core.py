"""Arrays and minibatches as Cinetik holds them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _cinetik
from ._cinetik import NDArrayView, Value

__all__ = ["NDArrayView", "Value", "asarray", "asvalue", "user_function"]


def asarray(value: Any, dtype: DTypeLike | None = None) -> Any:
    """The NumPy array or CSR matrix of a `Value`, `NDArrayView`, parameter or constant."""
    array = value.asarray() if hasattr(value, "asarray") else np.asarray(value)
    return array if dtype is None else array.astype(dtype, copy=False)


def asvalue(variable: Any, data_array: Any) -> Value:
    """The `Value` of an array, a sparse matrix or a list of them for `variable`."""
    return Value.create(variable, data_array)


def user_function(user_func: Any) -> Any:
    """The graph that leads to an instance of `UserFunction`."""
    return _cinetik.as_composite(user_func)
