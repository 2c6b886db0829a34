"""Graphs as text."""

from typing import Any

from ..ops.functions import Function

__all__ = ["dump_function", "dump_signature"]


def dump_signature(root: Function, tag: str | None = None) -> None:
    """Prints the types of a function's arguments and outputs, after `tag` if the function has no name."""
    print(f"{tag}: {root}" if tag and not root.name else root)


def dump_function(root: Function, tag: str | None = None) -> None:
    """Prints the signature, and a line for each node and variable, those in blocks too."""
    dump_signature(root, tag)
    for item in root._search(-1):
        if isinstance(item, Function):
            inputs, outputs = (", ".join(map(_typed, variables)) for variables in (item.inputs, item.outputs))
            print(f"  {item.op_name:20} {item.name or item.uid:30} ({inputs}) -> ({outputs})")
        else:
            print(f"  {repr(item).partition('(')[0]:20} {item.name or item.uid:30} {item._type}")


def _typed(variable: Any) -> str:
    return f"{variable.name or variable.uid}: {variable._type}"
