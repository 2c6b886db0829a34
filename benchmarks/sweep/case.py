"""What a case of the sweep is made of. Like the table and the worker, this runs on CNTK 2.7's Python 3.6 too."""

import zlib
from typing import Any, Callable, NamedTuple, Optional, Sequence, Tuple  # noqa: UP035

import numpy as np

SIZES = ("small", "large")


class Draw:
    """`draw(small, large)` is a size between 0.7 and 1.4 times one of the two. Each case has its own draws."""

    def __init__(self, seed: int, name: str, size: str) -> None:
        self.random, self.index = np.random.RandomState([seed, zlib.crc32(name.encode())]), SIZES.index(size)

    def __call__(self, *typical: int) -> int:
        return max(2, int(round(typical[self.index] * 2 ** self.random.uniform(-0.5, 0.5))))

    def lengths(self, count: int, longest: int) -> Tuple[int, ...]:
        """Lengths of sequences, from half of `longest` up."""
        return tuple(self.random.randint((longest + 1) // 2, longest + 1, count).tolist())


class Operand(NamedTuple):
    """An array, with its dynamic axes first. Sequences of unequal lengths follow one another along the first axis."""

    kind: str
    shape: Tuple[int, ...]
    # With classes, the elements are indices below it, and have no gradient.
    classes: int = 0
    lengths: Tuple[int, ...] = ()
    # Turns the array into PyTorch's layout.
    rearrange: Optional[Callable[[np.ndarray], np.ndarray]] = None


def batch(*shape: int) -> Operand:
    return Operand("batch", shape)


def weight(*shape: int, rearrange: Optional[Callable[[np.ndarray], np.ndarray]] = None) -> Operand:
    return Operand("weight", shape, rearrange=rearrange)


def steps(count: int, length: int, *shape: int) -> Operand:
    return Operand("steps", (count, length, *shape), lengths=(length,) * count)


def ragged(lengths: Tuple[int, ...], *shape: int) -> Operand:
    return Operand("steps", (sum(lengths), *shape), lengths=lengths)


def indices(classes: int, *shape: int) -> Operand:
    return Operand("batch", shape, classes)


def words(classes: int, count: int, each: int = 1) -> Operand:
    """A sparse input with `each` ones in a row. PyTorch gets their positions."""
    return Operand("sparse", (count, each), classes)


class Formula(NamedTuple):
    """One function of `operands`, written for both sides."""

    name: str
    operands: Sequence[Operand]
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    # `forward` gives the result, `backward` also every operand's gradient, and `train` takes a step of `learners`.
    passes: Tuple[str, ...] = ("forward", "backward")
    learners: Tuple[Callable[..., Any], ...] = ()
    # The passes in which both sides must give the same numbers.
    checked: Tuple[str, ...] = ("forward", "backward")
    dtype: str = "float32"
    # `ready` data lies in a `Value` or a tensor, and so do results. With `numpy` or `list`, each call converts both.
    feed: str = "ready"


class Program(NamedTuple):
    """A job that each side does in its own way. Both functions build it, and return one step."""

    name: str
    ours: Callable[[], Callable[[], Any]]
    theirs: Callable[[], Callable[[], Any]]
    passes: Tuple[str, ...] = ("step",)
