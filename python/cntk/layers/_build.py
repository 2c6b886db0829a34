"""What the bindings of the layers share. The layers themselves are written in Rust."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._cinetik import Initializer, ops_in
from ..default_options import default_override_or, get_default_override
from ..initializer import glorot_uniform
from ..ops import placeholder
from ..ops._tracing import as_function, captured
from ..ops.functions import Function

P = ParamSpec("P")
Shape: TypeAlias = int | Sequence[int]
Flag: TypeAlias = bool | default_override_or
Flags: TypeAlias = bool | Sequence[bool] | default_override_or
Number: TypeAlias = float | default_override_or
Init: TypeAlias = Initializer | ArrayLike | default_override_or
Applied: TypeAlias = Callable[..., Any] | None | default_override_or

_LAYERS = {entry.name: entry for entry in ops_in("layers")}
identity: Function = _LAYERS["Sequential"].apply(([],), {})

GLOROT = default_override_or(glorot_uniform())
IDENTITY = default_override_or(identity)
ZERO = default_override_or(0)
YES = default_override_or(True)
NO = default_override_or(False)


def overridable(make: Callable[P, Function]) -> Callable[P, Function]:
    """Lets `default_options` set the arguments that are left at a `default_override_or`."""
    signature = inspect.signature(make)

    @functools.wraps(make)
    def layer(*args: P.args, **kwargs: P.kwargs) -> Function:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{make.__name__}: {error}") from None
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            bound.arguments[name] = get_default_override(layer, **{name: value})
        return make(*bound.args, **bound.kwargs)

    return layer


def build(layer: str, **options: Any) -> Function:
    """The Rust layer of this name. Functions among its options may use the arguments of an enclosing `@Function`."""

    def closed(option: Any) -> Any:
        if isinstance(option, list):
            return [closed(item) for item in option]
        return option._capturing(captured.get()) if isinstance(option, Function) else option

    if options.get("init", 0) is None:
        raise ValueError(f"{layer}: init cannot be None")
    return _LAYERS[layer].apply((), {name: closed(option) for name, option in options.items()})


def dtype() -> Any:
    """The element type of new parameters."""
    return get_default_override(None, dtype=default_override_or(np.float32))


def traced(f: Any) -> Function:
    """The graph that `f` makes of one argument."""
    return f if isinstance(f, Function) else as_function(f(placeholder(name="x")))


def traced_or_none(activation: Any) -> Function | None:
    """The activation as a function, unless it changes nothing."""
    return None if activation is None or activation is identity else traced(activation)
