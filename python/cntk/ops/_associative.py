"""Lets binary ops take any number of operands."""

import functools
from collections.abc import Callable
from typing import Any

from .functions import Function


def associative_multi_arg(f: Callable[..., Function]) -> Callable[..., Function]:
    """Extends the associative op `f(left, right, name)` to more operands, which it joins as a balanced tree."""

    @functools.wraps(f)
    def extended(*operands: Any, **options: Any) -> Function:
        if len(operands) > 2 and isinstance(operands[-1], str):
            return extended(*operands[:-1], name=operands[-1], **options)
        if len(operands) <= 2:
            return f(*operands, **options)
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        return f(*(extended(*half) if len(half) > 1 else half[0] for half in halves), **options)

    return extended
