"""Searches and draws graphs."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..ops.functions import Function
from ..variables import Variable

__all__ = ["depth_first_search", "find_all_with_name", "find_by_name", "find_by_uid", "get_node_outputs", "plot"]


def depth_first_search(root: Function, visitor: Callable[[Any], Any], depth: int = 0) -> list[Any]:
    """The functions and variables that `visitor` accepts, entering blocks `depth` levels deep; -1 means all."""
    return [item for item in root._search(depth) if visitor(item)]


def find_all_with_name(node: Function, node_name: str, depth: int = 0) -> list[Any]:
    """The functions and variables called `node_name`."""
    return node.find_all_with_name(node_name, depth)


def find_by_name(node: Function, node_name: str, depth: int = 0) -> Any:
    """The function or variable called `node_name`, or `None`. It is an error if there are several."""
    return node.find_by_name(node_name, depth)


def find_by_uid(node: Function, node_uid: str, depth: int = 0) -> Any:
    """The function or variable with this `uid`, or `None`."""
    return next((item for item in node._search(depth) if item.uid == node_uid), None)


def get_node_outputs(node: Function, depth: int = 0) -> list[Variable]:
    """The outputs of every function in the graph."""
    return [output for function in _functions(node, depth) for output in function.outputs]


def plot(root: Function, filename: str | os.PathLike[str] | None = None) -> str:
    """The graph as text, a line for each function, the root last.

    With a `filename` it is also drawn: as `.dot`, or with Graphviz's `dot` program as `.svg`, `.pdf` or `.png`.
    """
    functions = _functions(root, 0)[::-1]
    if filename is not None:
        _draw(_dot(functions), Path(filename))
    return "".join(f"{f.op_name}({_uids(f.inputs)}) -> {_uids(f.outputs)};\n" for f in functions)


def _functions(root: Function, depth: int) -> list[Function]:
    return depth_first_search(root, lambda item: isinstance(item, Function), depth)


def _uids(variables: tuple[Variable, ...]) -> str:
    return ", ".join(variable.uid for variable in variables)


def _dot(functions: list[Function]) -> str:
    def quoted(*lines: str) -> str:
        return '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in lines if line) + '"'

    statements = []
    for function in functions:
        statements.append(f"{quoted(function.uid)} [shape=box, label={quoted(function.op_name, function.name)}]")
        for operand in function.inputs:
            source = operand.owner.uid if operand.is_output else operand.uid
            if not operand.is_output:
                statements.append(f"{quoted(source)} [label={quoted(repr(operand).partition('(')[0], operand.name)}]")
            statements.append(f"{quoted(source)} -> {quoted(function.uid)} [label={quoted(str(operand._type))}]")
    return "digraph model {\n" + "".join(f"  {statement};\n" for statement in dict.fromkeys(statements)) + "}\n"


def _draw(dot: str, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".dot":
        path.write_text(dot, encoding="utf-8")
    elif suffix in (".svg", ".pdf", ".png"):
        try:
            drawing = subprocess.run(["dot", f"-T{suffix[1:]}"], input=dot.encode(), stdout=subprocess.PIPE, check=True)
        except FileNotFoundError as error:
            raise RuntimeError(f"plot: drawing {path} needs Graphviz's dot program; a .dot file does not") from error
        path.write_bytes(drawing.stdout)
    else:
        raise ValueError(f"plot: {path} must end in .dot, .svg, .pdf or .png")
