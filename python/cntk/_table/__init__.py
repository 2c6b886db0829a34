"""Makes a Python function of each entry in Rust's op table. Each module here holds one namespace of it.

`scripts/generate_stubs.py` writes the modules' stubs.
"""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from .. import _cinetik

# The public module of each namespace.
MODULES = {
    "": "cntk.ops",
    "losses": "cntk.losses",
    "metrics": "cntk.metrics",
    "random": "cntk.random",
    "sequence": "cntk.ops.sequence",
}


def bind(namespace: str, module: dict[str, Any]) -> None:
    """Defines and exports the ops of `namespace` in the module whose globals are given."""
    functions = {op.name: _function(op, MODULES[namespace]) for op in _cinetik.ops_in(namespace)}
    module.update(functions, __all__=sorted(functions))


def _function(op: Any, module_name: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return op.apply(args, kwargs)

    function.__name__ = function.__qualname__ = op.name
    function.__module__, function.__doc__ = module_name, op.doc
    vars(function)["__signature__"] = _signature(op)
    return function


def _signature(op: Any) -> Signature:
    parameters = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for name, _, is_variadic, default in op.parameters:
        if is_variadic:
            parameters.append(Parameter(name, Parameter.VAR_POSITIONAL))
            kind = Parameter.KEYWORD_ONLY
        else:
            parameters.append(Parameter(name, kind, default=default[0] if default else Parameter.empty))
    return Signature(parameters)
