"""Searches and draws graphs."""

import os
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _cinetik
from ..ops.functions import Function
from ..variables import Variable

__all__ = ["depth_first_search", "find_all_with_name", "find_by_name", "find_by_uid", "get_node_outputs", "plot"]


def depth_first_search(root: Function, visitor: Callable[[Any], Any], depth: int = 0) -> list[Any]:
    """The functions and variables that `visitor` accepts.

    `depth` is the number of blocks to enter along any one path from the root; -1 means all. As in CNTK, a block that
    is entered counts for the graph before it too, and what lies in or before it is visited last.
    """
    found, seen, pending = [], set(), deque([(root.root_function, depth)])
    while pending:
        item, remaining = pending.popleft()
        if isinstance(item, Variable) and item.is_output:
            item = item.owner
        if item.uid in seen:
            continue
        seen.add(item.uid)
        if isinstance(item, Function) and item.is_block and remaining != 0:
            mapping = item.block_arguments_mapping
            seen.update(inner.uid for inner, _ in mapping)
            pending.extend((later, remaining - 1) for later in [*(outer for _, outer in mapping), item.block_root])
        elif isinstance(item, Function):
            pending.extendleft((operand, remaining) for operand in reversed(item.inputs))
        if visitor(item):
            found.append(item)
    return found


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
    return [output for item in node._search(depth) if isinstance(item, Function) for output in item.outputs]


def plot(root: Function, filename: str | os.PathLike[str] | None = None) -> str:
    """The graph as text, a line for each function, the root last.

    With a `filename` it is also drawn: as `.svg` or `.dot`, or with Graphviz's `dot` program as `.pdf` or `.png`.
    """
    if filename is not None:
        Path(filename).write_bytes(_drawing(root, Path(filename)))
    return _cinetik.drawing(root, "text")


def _drawing(root: Function, path: Path) -> bytes:
    kind = path.suffix[1:].lower()
    if kind in ("dot", "svg"):
        return _cinetik.drawing(root, kind).encode()
    if kind not in ("pdf", "png"):
        raise ValueError(f"plot: {path} must end in .dot, .svg, .pdf or .png")
    try:
        dot = _cinetik.drawing(root, "dot").encode()
        return subprocess.run(["dot", f"-T{kind}"], input=dot, stdout=subprocess.PIPE, check=True).stdout
    except FileNotFoundError as error:
        raise RuntimeError(f"plot: drawing {path} needs Graphviz's dot program; an .svg file does not") from error
