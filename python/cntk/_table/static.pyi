# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def alias(x: Operand, name: str = '') -> Function:
    """`x` itself, under another name."""

def element_divide(left: Operand, right: Operand, name: str = '') -> Function:
    """The quotient of two tensors, element by element and with broadcasting. Division by 0 gives 0."""

def element_times(left: Operand, right: Operand, name: str = '') -> Function:
    """The product of two tensors, element by element and with broadcasting."""

def minus(left: Operand, right: Operand, name: str = '') -> Function:
    """The difference of two tensors, element by element and with broadcasting."""

def negate(x: Operand, name: str = '') -> Function:
    """`-x`."""

def plus(left: Operand, right: Operand, name: str = '') -> Function:
    """The sum of two tensors, element by element and with broadcasting."""

def reciprocal(x: Operand, name: str = '') -> Function:
    """`1 / x`, and 0 where `x` is 0."""

def reduce_sum(x: Operand, axis: int | Axis | Sequence[int | Axis] | None = None, keepdims: bool = True, name: str = '') -> Function:
    """The sum over `axis`, or over all static axes if none is given."""

def relu(x: Operand, name: str = '') -> Function:
    """`max(x, 0)`. The gradient at 0 is 0."""

def reshape(x: Operand, shape: int | Sequence[int], name: str = '') -> Function:
    """The same elements under another shape, of which one dimension may be inferred."""

def sigmoid(x: Operand, name: str = '') -> Function:
    """The logistic function, `1 / (1 + exp(-x))`."""

def slice(x: Operand, axis: int | Axis, begin_index: int, end_index: int, name: str = '') -> Function:
    """The items from `begin_index` up to `end_index` along `axis`. Negative indices count from the end."""

def splice(*inputs: Operand, axis: int | Axis = -1, name: str = '') -> Function:
    """Joins `inputs` along `axis`."""

def tanh(x: Operand, name: str = '') -> Function:
    """The hyperbolic tangent."""

def times(left: Operand, right: Operand, output_rank: int = 1, infer_input_rank_to_map: int = -1, name: str = '') -> Function:
    """The matrix product. It sums over all but the last `output_rank` axes of `right`, and as many last axes of `left`."""
