"""Ops that draw random numbers anew in each pass."""

import functools
from collections.abc import Callable
from typing import Any

from ._table import random as _table
from ._table.random import *  # noqa: F403
from .default_options import default_override_or, get_default_override


def _with_default_type(op: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(op)
    def draw(shape: Any, dtype: Any = default_override_or(None), *args: Any, **kwargs: Any) -> Any:
        return op(shape, get_default_override(None, dtype=dtype), *args, **kwargs)

    return draw


globals().update(
    (name, _with_default_type(getattr(_table, name))) for name in ("bernoulli", "gumbel", "normal", "uniform")
)
