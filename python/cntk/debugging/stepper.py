"""Steps through the forward and backward passes of a graph, node by node."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..misc.converter import rebuild
from ..ops import output_variable
from ..ops._user import UserFunction
from ..ops.functions import Function

DEBUG_USAGE = """\
    Commands:
        n           go to the next node
        n COUNT     go COUNT nodes further
        u f, u b    go on until the forward or the backward pass
        u NAME      go on until the node of that name
        u LAMBDA    go on until it holds, as in: u lambda arg, node: np.var(arg) > 1
        c           go on to the end
        p           print the value (forward) or its gradient (backward)
        d           enter the Python debugger
        q           quit
"""

Stop = Callable[[str, Any, Any], bool]
"""Given the pass, the data and the node, whether to ask for a command."""


def debug_model(
    model: Function, in_stream: Any = None, out_stream: Any = None, exit_func: Callable[[int], Any] = sys.exit
) -> Function:
    """A copy of `model` that stops at each node for the commands of `DEBUG_USAGE`. It shares inputs and parameters.

    The streams are standard input and output unless others are given.
    """
    console = _Console(in_stream or sys.stdin, out_stream or sys.stdout, exit_func)

    def watch(variable: Any, node: Any) -> Any:
        return _Watch(variable, node, console).outputs[0]

    return rebuild(
        model,
        lambda node, copy: [watch(output, node) for output in copy.outputs],
        lambda leaf: leaf if leaf.is_constant else watch(leaf, leaf),
    )


class _Console:
    def __init__(self, commands: Any, out: Any, exit_func: Callable[[int], Any]) -> None:
        self._commands, self._out, self._exit = commands, out, exit_func
        self._direction = ""
        self._stop: Stop = lambda *_: True

    def visit(self, direction: str, data: Any, node: Any) -> None:
        if direction != self._direction:
            self._direction = direction
            self._show(f"\n{f' {direction} ':=^80}\n")
        self._show(f"\n{node if isinstance(node, Function) else repr(node)} with uid '{node.uid}'\n")
        if self._stop(direction, data, node):
            self._stop = self._ask(data, node)

    def _show(self, text: str) -> None:
        self._out.write(text)
        self._out.flush()

    def _ask(self, data: Any, node: Any) -> Stop:
        """Obeys commands until one says how far to go."""
        while True:
            self._show(f"[CNTK {self._direction}] >>> ")
            # The end of the input reads as "c".
            match (self._commands.readline() or "c").strip().split(maxsplit=1):
                case ["n"]:
                    return lambda *_: True
                case ["n", count] if count.isdigit():
                    return _after(int(count))
                case ["u", target]:
                    try:
                        return _until(target)
                    except SyntaxError as error:
                        self._show(f"{error}\n")
                case ["c"]:
                    return lambda *_: False
                case ["p"]:
                    self._show(f"{data}\n")
                case ["d"]:
                    breakpoint()
                case ["q"]:
                    self._exit(0)
                    return lambda *_: False
                case _:
                    self._show(DEBUG_USAGE)


def _after(count: int) -> Stop:
    skipped = iter(range(1, count))
    return lambda *_: next(skipped, None) is None


def _until(target: str) -> Stop:
    if target.startswith("lambda"):
        holds = eval(target, {"np": np})
        return lambda _, data, node: holds(data, node)
    if target in ("f", "b"):
        return lambda direction, *_: direction[0] == target
    return lambda _, data, node: node.name == target


class _Watch(UserFunction):
    """Passes a value and its gradient on unchanged, by way of the console."""

    def __init__(self, variable: Any, node: Any, console: _Console) -> None:
        super().__init__([variable])
        self._node, self._console = node, console

    def infer_outputs(self) -> list[Any]:
        watched = self.inputs[0]
        return [output_variable(watched.shape, watched.dtype, watched.dynamic_axes, watched.needs_gradient)]

    def clone(self, cloned_inputs: Any) -> "_Watch":  # type: ignore[override]
        return _Watch(cloned_inputs[0], self._node, self._console)

    def forward(self, argument: Any, *_: Any) -> tuple[None, Any]:
        self._console.visit("forward", argument, self._node)
        return None, argument

    def backward(self, state: None, gradient: Any) -> Any:  # type: ignore[override]
        self._console.visit("backward", gradient, self._node)
        return gradient
