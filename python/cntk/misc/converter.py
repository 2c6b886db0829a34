"""Copies of a graph in which some nodes are replaced."""

from collections.abc import Callable, Iterator
from typing import Any

from ..ops import as_block, as_composite, placeholder
from ..ops.functions import Function, combine
from ..variables import Variable

__all__ = ["convert"]


def convert(root_func: Function, filter: Callable[[Function], bool], converter: Callable[[Function], Any]) -> Function:
    """A copy of the graph with `converter(node)` in place of each node that passes `filter`, inside blocks too.

    The node that `converter` gets already reads the copy's variables. Inputs and parameters are shared.
    """

    def visit(original: Function, copy: Function) -> Any:
        if filter(original):
            return converter(copy)
        inner = as_composite(copy.block_root)._search(-1) if copy.is_block else []
        if not any(isinstance(node, Function) and filter(node) for node in inner):
            return copy
        fresh = {inside: placeholder(name=inside.name) for inside, _ in copy.block_arguments_mapping}
        body = convert(as_composite(copy.block_root), filter, converter).clone("share", fresh)
        arguments = [(fresh[inside], outside) for inside, outside in copy.block_arguments_mapping]
        return as_block(body, arguments, copy.op_name, copy.name)

    return rebuild(root_func, visit)


def rebuild(
    root: Function, visit: Callable[[Function, Function], Any], leaf: Callable[[Variable], Any] = lambda same: same
) -> Function:
    """A copy of the graph, with `visit(node, its copy)` for each node and `leaf(x)` for each other variable."""
    new: dict[Variable, Any] = {}
    ahead: dict[Variable, Variable] = {}

    def operand(old: Variable) -> Any:
        if old not in new and old.is_output:
            return ahead.setdefault(old, placeholder(old.shape, old.dynamic_axes))
        if old not in new:
            new[old] = leaf(old)
        return new[old]

    for node in _inputs_first(root):
        # A block keeps its parameters to itself.
        given = [outside for _, outside in node.block_arguments_mapping] if node.is_block else node.inputs
        copy = as_composite(node).clone("share", {old: operand(old) for old in given}).root_function
        new.update(zip(node.outputs, combine(visit(node, copy)).outputs, strict=True))
    outputs = [operand(output) for output in root.outputs]
    is_whole = outputs[0].is_output and tuple(outputs) == outputs[0].owner.outputs
    result = as_composite(outputs[0].owner, root.name) if is_whole else combine(outputs, name=root.name)
    return result.replace_placeholders({early: new[old] for old, early in ahead.items()}) if ahead else result


def _inputs_first(root: Function) -> Iterator[Function]:
    """Each node after those that it reads, but for the edges that close loops."""
    seen, pending = set(), [(output.owner, False) for output in root.outputs if output.is_output]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((operand.owner, False) for operand in node.inputs if operand.is_output)]
