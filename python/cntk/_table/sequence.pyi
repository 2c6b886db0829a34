# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def future_value(x: Operand, initial_state: Operand | None = None, time_step: int = 1, name: str = '') -> Function:
    """At each step, `x` as it will be `time_step` steps later; `initial_state`, or 0, where there is no such step."""

def past_value(x: Operand, initial_state: Operand | None = None, time_step: int = 1, name: str = '') -> Function:
    """At each step, `x` as it was `time_step` steps before; `initial_state`, or 0, where there is no such step.

    A sequence that goes on from the last minibatch reads the end of that one."""
