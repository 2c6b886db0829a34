"""Turns a Python function into a graph by calling it on symbolic arguments."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from .. import _cinetik
from ..variables import Variable
from ._leaves import input_variable, placeholder

# The arguments of the functions being traced. To a function made meanwhile they are captured values, not arguments.
captured: ContextVar[tuple[Variable, ...]] = ContextVar("captured", default=())


def typed_input(name: str, declared: Any) -> Variable:
    """The input for a type such as `Tensor[3]`, for a shape, or like another variable."""
    if isinstance(declared, Variable):
        declared = declared._type
    return (
        input_variable(**{**declared, "name": name})
        if isinstance(declared, Mapping)
        else input_variable(declared, name=name)
    )


def required_parameters(f: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters of `f` that become arguments of its graph. Those with defaults keep them."""
    parameters = inspect.signature(f, eval_str=True).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def as_function(result: Any) -> Any:
    """One `Function` for a function, a variable or a tuple of them."""
    if isinstance(result, _cinetik.FunctionBase):
        return _cinetik.as_composite(result)
    if not isinstance(result, Variable | tuple | list):
        raise TypeError(f"expected a Variable, a Function or a tuple of them, found {type(result).__name__}")
    return _cinetik.combine(result, "")


def trace(f: Callable[..., Any], make_block: bool, op_name: str | None, name: str | None) -> Any:
    """The graph of `f`, whose arguments have the names, order and annotated types of its parameters."""
    label = getattr(f, "__name__", type(f).__name__)
    arguments = [
        typed_input(p.name, p.annotation) if isinstance(p.annotation, Mapping) else placeholder(name=p.name)
        for p in required_parameters(f)
    ]
    outer = captured.set((*captured.get(), *arguments))
    try:
        graph = as_function(f(*arguments))
    finally:
        captured.reset(outer)
    used = graph.signature
    if stray := [variable for variable in used if variable not in arguments]:
        raise TypeError(f"Function '{label}' uses {stray}, which must be among its arguments")
    if make_block:
        return _as_block(graph, arguments, op_name or label, name or "")
    if unused := [variable.name for variable in arguments if variable not in used]:
        raise TypeError(f"Function '{label}' does not use its arguments {', '.join(unused)}")
    return graph if list(used) == arguments else _in_order(graph, arguments)


def _as_block(graph: Any, arguments: Sequence[Variable], op_name: str, name: str) -> Any:
    outside = [*arguments, *(variable for variable in graph.arguments if variable not in arguments)]
    inside = [placeholder(name=variable.name) for variable in outside]
    body = graph.clone("share", dict(zip(outside, inside)))
    return _cinetik.as_block(body, list(zip(inside, outside)), op_name, name)


def _in_order(graph: Any, arguments: Sequence[Variable]) -> Any:
    """A graph lists its arguments as a search meets them, so leading them through one block fixes their order."""
    passed = _as_block(_cinetik.combine(arguments, ""), arguments, "Tuple", "").outputs
    return graph.clone("share", dict(zip(graph.arguments, graph.arguments)) | dict(zip(arguments, passed)))
