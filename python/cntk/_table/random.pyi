# Written by scripts/generate_stubs.py from the op table.
from collections.abc import Sequence
from numpy.typing import ArrayLike
from numpy.typing import DTypeLike
from ..axis import Axis
from ..ops.functions import Function
from ..tensor import Operand

def bernoulli(shape: int | Sequence[int], dtype: DTypeLike | None = None, mean: float = 0.5, seed: int | None = None, name: str = '') -> Function:
    """Ones with probability `mean`, and zeros otherwise."""

def bernoulli_like(x: Operand, mean: float = 0.5, seed: int | None = None, name: str = '') -> Function:
    """Like `bernoulli`, with the shape, element type and dynamic axes of `x`."""

def gumbel(shape: int | Sequence[int], dtype: DTypeLike | None = None, loc: float = 0.0, scale: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Numbers from the Gumbel distribution with mode `loc`."""

def gumbel_like(x: Operand, loc: float = 0.0, scale: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Like `gumbel`, with the shape, element type and dynamic axes of `x`."""

def normal(shape: int | Sequence[int], dtype: DTypeLike | None = None, mean: float = 0.0, scale: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Normally distributed numbers with standard deviation `scale`."""

def normal_like(x: Operand, mean: float = 0.0, scale: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Like `normal`, with the shape, element type and dynamic axes of `x`."""

def uniform(shape: int | Sequence[int], dtype: DTypeLike | None = None, low: float = 0.0, high: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Numbers spread evenly between `low` and `high`."""

def uniform_like(x: Operand, low: float = 0.0, high: float = 1.0, seed: int | None = None, name: str = '') -> Function:
    """Like `uniform`, with the shape, element type and dynamic axes of `x`."""
