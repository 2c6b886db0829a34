# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def classification_error(output_vector: Operand, target_vector: Operand, axis: int | Axis | None = -1, topN: int = 1, name: str = '') -> Function:
    """0 if the highest score of `output_vector` along `axis` is that of the one-hot `target_vector`, or else 1.

    With an axis other than -1 it is the mean over a sample. With `topN` above 1 it is one number for the minibatch:
    how many samples' labels are not among their `topN` highest scores."""

def edit_distance_error(input_a: Operand, input_b: Operand, subPen: float = 1.0, delPen: float = 1.0, insPen: float = 1.0, squashInputs: bool = False, tokensToIgnore: int | Sequence[int] = ..., name: str = '') -> Function:
    """One number for the minibatch: the edits that turn each sequence of `input_a` into that of `input_b`, for each
    token of `input_b`, times the steps of `input_a`. A step's token is the position of its largest element.

    The penalties choose which edits are made. `squashInputs` merges runs of a token before `tokensToIgnore` go."""

def ndcg_at_1(output: Operand, gain: Operand, group: Operand, name: str = '') -> Function:
    """One number for the minibatch: 100 for each sample, times the groups' mean ratio of the gain of the sample with
    the highest score `output` to the largest gain.

    The samples of one `group` must follow one another, in order of falling `gain`."""
