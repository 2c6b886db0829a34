"""Layers made of other layers and of Python functions."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from ..ops import placeholder
from ..ops._tracing import as_function
from ..ops.functions import Function
from ._build import build, traced

__all__ = ["For", "ResNetBlock", "Sequential", "SequentialClique"]


def _apply(layer: Any, arguments: Function) -> Function:
    if isinstance(layer, list):
        for item in layer:
            arguments = _apply(item, arguments)
        return arguments
    if isinstance(layer, tuple):
        return as_function(tuple(output for item in layer for output in _apply(item, arguments).outputs))
    return as_function(layer(*arguments.outputs))


def Sequential(layers: Any, name: str = "") -> Function:
    """Applies a list of layers one after another.

    An item may be any function of variables. The items of a tuple all get the same input, and the next layer gets all
    their outputs: `Sequential([(Recurrence(f), Recurrence(g, go_backwards=True)), splice])`.
    """
    if not isinstance(layers, list):
        return layers
    chain = _apply(layers, as_function(placeholder(name="keep")))
    return build("Sequential", layers=[chain], name=name)


def For(what_range: Iterable[Any], constructor: Callable[..., Any], name: str = "") -> Function:
    """`Sequential` of one new layer for each item of `what_range`. `constructor` takes that item, or nothing."""
    if not inspect.isroutine(constructor):
        raise ValueError(f"For needs a Python function that makes a layer, such as lambda: Dense(9), not {constructor}")
    takes_item = bool(inspect.signature(constructor).parameters)
    return Sequential([constructor(item) if takes_item else constructor() for item in what_range], name)


def SequentialClique(functions: Iterable[Callable[..., Any]], name: str = "") -> Function:
    """Applies `functions` one after another, each to the sum of the input and of all the outputs before it."""
    return build("SequentialClique", functions=[traced(f) for f in functions], name=name)


def ResNetBlock(f: Callable[..., Any], name: str = "") -> Function:
    """`f(x) + x`."""
    return build("ResNetBlock", f=traced(f), name=name)
