"""Layers that run along sequences.

As `cntk.layers.sequence` is `cntk.sequence` in CNTK, this module holds those ops too.
"""

from collections.abc import Callable
from typing import Any

from ..axis import Axis
from ..ops.functions import Function
from ..ops.sequence import *  # noqa: F403
from ..variables import without_new_parameters
from ._build import NO, ZERO, Flag, build, overridable, traced

InferredDimension = -1
_MOST_STATES = 10


def _step(f: Callable[..., Any]) -> Function:
    with without_new_parameters("a step function"):
        step = Function(f)
    # CNTK's own limit. The Rust layers have none.
    if len(step.outputs) > _MOST_STATES:
        raise ValueError(f"a step function may have {_MOST_STATES} states, but this one has {len(step.outputs)}")
    if len(step.signature) != len(step.outputs) + 1:
        counts = f"takes {len(step.signature)} arguments and returns {len(step.outputs)} states"
        raise TypeError(f"a step function takes its states and one input, but this one {counts}")
    return step


def _state(initial_state: Any) -> Any:
    if isinstance(initial_state, tuple):
        return [_state(one) for one in initial_state]
    return 0 if initial_state is None else initial_state


@overridable
def Recurrence(
    step_function: Callable[..., Any],
    go_backwards: Flag = NO,
    initial_state: Any = ZERO,
    return_full_state: bool = False,
    name: str = "",
) -> Function:
    """Runs `step_function` along a sequence, and returns the sequence of its first state, or of all its states.

    `step_function` takes the previous states and then the input, and returns the new states: a cell such as `LSTM`, an
    op such as `plus`, or a Python function. `initial_state` is a number, a constant or a parameter, or a tuple with
    one for each state.
    """
    options = {"go_backwards": go_backwards, "return_full_state": return_full_state, "name": name}
    return build("Recurrence", step=_step(step_function), initial_state=_state(initial_state), **options)


@overridable
def RecurrenceFrom(
    step_function: Callable[..., Any], go_backwards: Flag = NO, return_full_state: bool = False, name: str = ""
) -> Function:
    """Like `Recurrence`, but the initial states are the layer's first arguments and the sequence is its last."""
    options = {"go_backwards": go_backwards, "return_full_state": return_full_state, "name": name}
    return build("RecurrenceFrom", step=_step(step_function), **options)


@overridable
def Fold(
    folder_function: Callable[..., Any],
    go_backwards: Flag = NO,
    initial_state: Any = ZERO,
    return_full_state: bool = False,
    name: str = "",
) -> Function:
    """Like `Recurrence`, but returns only the state after the last step: one value for each sequence."""
    options = {"go_backwards": go_backwards, "return_full_state": return_full_state, "name": name}
    return build("Fold", step=_step(folder_function), initial_state=_state(initial_state), **options)


def UnfoldFrom(
    generator_function: Callable[..., Any],
    until_predicate: Callable[..., Any] | None = None,
    length_increase: float = 1,
    name: str = "",
) -> Function:
    """Makes a sequence by applying `generator_function` to its own result, as a decoder does.

    `generator_function` takes a state and returns the next one, or an output and the next state. The layer takes the
    initial state and a sequence, and gives `length_increase` outputs for each item of that. It stops early after an
    output for which `until_predicate` gives 1.
    """
    until = None if until_predicate is None else traced(until_predicate)
    generator = traced(generator_function)
    return build("UnfoldFrom", generator=generator, until=until, length_increase=length_increase, name=name)


@overridable
def Delay(T: int = 1, initial_state: Any = ZERO, name: str = "") -> Function:
    """At each step, the input as it was `T` steps before or, if `T` is negative, as it will be."""
    return build("Delay", steps=T, initial_state=_state(initial_state), name=name)


@overridable
def PastValueWindow(window_size: int, axis: int | Axis, go_backwards: Flag = NO, name: str = "") -> Function:
    """The last `window_size` items of each sequence, latest first, joined along the static `axis`.

    Zeros fill the window of a shorter sequence. The second output is 1 for each real item and 0 for the others.
    `go_backwards` takes the first items instead.
    """
    return build("PastValueWindow", size=window_size, axis=axis, go_backwards=go_backwards, name=name)
