"""Defaults for the arguments of layers, set for a block of code: `with default_options(activation=relu): ...`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

__all__ = [
    "default_options",
    "default_options_for",
    "default_override_or",
    "get_default_override",
    "get_global_option",
    "is_default_override",
    "set_global_option",
]


@dataclass(frozen=True)
class _Scope:
    options: dict[str, Any]
    functions: tuple[Any, ...] | None


_innermost_first: ContextVar[tuple[_Scope, ...]] = ContextVar("default_options", default=())
_global_options: dict[str, Any] = {}


class default_override_or:
    """The default of an argument that `default_options` may override."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"default_override_or({getattr(self.value, '__name__', None) or repr(self.value)})"


@contextmanager
def _entered(scope: _Scope) -> Iterator[None]:
    outer = _innermost_first.set((scope, *_innermost_first.get()))
    try:
        yield
    finally:
        _innermost_first.reset(outer)


def default_options(**kwargs: Any) -> AbstractContextManager[None]:
    """Overrides the defaults of all layers made inside a `with` block."""
    return _entered(_Scope(kwargs, None))


def default_options_for(functions: Any, **kwargs: Any) -> AbstractContextManager[None]:
    """Overrides the defaults of one kind of layer, or a list of kinds, inside a `with` block."""
    return _entered(_Scope(kwargs, tuple(functions) if isinstance(functions, list | tuple) else (functions,)))


def is_default_override(value: Any) -> bool:
    """Whether an argument was left at a default that can be overridden."""
    return isinstance(value, default_override_or)


def get_default_override(function_or_class: Any, **kwargs: Any) -> Any:
    """The value of the one keyword argument: as the caller gave it, else as overridden, else its default."""
    if len(kwargs) != 1:
        raise TypeError(f"get_default_override takes one keyword argument, but {len(kwargs)} were given")
    [(name, value)] = kwargs.items()
    if not is_default_override(value):
        return value
    for scope in _innermost_first.get():
        if name in scope.options and (scope.functions is None or function_or_class in scope.functions):
            return scope.options[name]
    return value.value


def set_global_option(key: str, value: Any) -> None:
    """Sets an option for the whole process."""
    _global_options[key] = value


def get_global_option(key: str, default_value: Any) -> Any:
    """An option that `set_global_option` has set, or else `default_value`."""
    return _global_options.get(key, default_value)
