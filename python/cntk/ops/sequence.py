"""Ops along the sequence axis."""

import warnings
from typing import Any

import numpy as np

from .._table.sequence import *  # noqa: F403
from ..axis import Axis
from ..default_options import default_override_or, get_default_override
from ..variables import Variable


def input_variable(
    shape: Any,
    dtype: Any = default_override_or(np.float32),
    needs_gradient: bool = False,
    is_sparse: bool = False,
    sequence_axis: Axis = Axis.default_dynamic_axis(),
    name: str = "",
) -> Variable:
    """A variable whose values are a batch of sequences. Inputs that share `sequence_axis` have equal lengths."""
    dtype = get_default_override(input_variable, dtype=dtype)
    return Variable(shape, dtype, needs_gradient, is_sparse, [Axis.default_batch_axis(), sequence_axis], name)


def input(
    shape: Any,
    dtype: Any = default_override_or(np.float32),
    needs_gradient: bool = False,
    is_sparse: bool = False,
    sequence_axis: Axis = Axis.default_dynamic_axis(),
    name: str = "",
) -> Variable:
    """The old name of `input_variable`."""
    warnings.warn("input is the old name of input_variable", DeprecationWarning, stacklevel=2)
    return input_variable(shape, dtype, needs_gradient, is_sparse, sequence_axis, name)
