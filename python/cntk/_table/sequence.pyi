# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def broadcast_as(operand: Operand, broadcast_as_operand: Operand, name: str = '') -> Function:
    """`operand`, repeated for each step of the sequences of `broadcast_as_operand`."""

def delay(x: Operand, initial_state: Operand | None = None, time_step: int = 1, name: str = '') -> Function:
    """`past_value` for a positive `time_step`, `future_value` for a negative one, and `x` for 0."""

def first(seq: Operand, name: str = '') -> Function:
    """The first step of each sequence."""

def future_value(x: Operand, initial_state: Operand | None = None, time_step: int = 1, name: str = '') -> Function:
    """At each step, `x` as it will be `time_step` steps later; `initial_state`, or 0, where there is no such step.

    An initial state that is a sequence comes after `x`."""

def gather(seq: Operand, condition: Operand, new_sequence_axis_typeinfo: int | Sequence[int] | None = None, name: str = '') -> Function:
    """The steps of `seq` at the positions that `where` gives for `condition`.

    Results for the same condition share a sequence axis. So do those whose `new_sequence_axis_typeinfo` is the
    same pair: the factor and the term that make their lengths from those of the condition."""

def is_first(seq: Operand, name: str = '') -> Function:
    """1 at the first step of each sequence, and 0 at the others."""

def is_last(seq: Operand, name: str = '') -> Function:
    """1 at the last step of each sequence, and 0 at the others."""

def last(seq: Operand, name: str = '') -> Function:
    """The last step of each sequence."""

def past_value(x: Operand, initial_state: Operand | None = None, time_step: int = 1, name: str = '') -> Function:
    """At each step, `x` as it was `time_step` steps before; `initial_state`, or 0, where there is no such step.

    An initial state that is a sequence comes before `x`. A sequence that goes on from the last minibatch reads
    the end of that one."""

def reduce_max(seq: Operand, name: str = '') -> Function:
    """For each element, its largest value among the steps of each sequence."""

def reduce_sum(seq: Operand, name: str = '') -> Function:
    """The sum of the steps of each sequence."""

def scatter(seq: Operand, condition: Operand, new_sequence_axis_typeinfo: int | Sequence[int] | None = None, name: str = '') -> Function:
    """The reverse of `gather`: the steps of `seq` at the positions that `condition` marks, and zeros between them."""

def slice(seq: Operand, begin_index: int, end_index: int, name: str = '') -> Function:
    """The steps of each sequence from `begin_index` up to `end_index`.

    Negative indices count from the end, and an `end_index` of 0 is the end. A slice of one step has no sequence
    axis."""

def softmax(seq: Operand, name: str = '') -> Function:
    """For each element, the softmax over the steps of each sequence."""

def unpack(x: Operand, padding_value: float, no_mask_output: bool = False, name: str = '') -> Function:
    """The sequences along a new outermost static axis, padded with `padding_value` to the length of the longest.

    Unless `no_mask_output`, a second output has 1 for each real step and 0 for padding."""

def where(condition: Operand, name: str = '') -> Function:
    """The position of each step, as many times as `condition` says there: `[2, 0, 1]` gives `[0, 0, 2]`."""
