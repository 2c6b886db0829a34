"""Learning rates and momenta that change as training goes on.

A schedule is made from one number, or from a list of numbers and `(epochs, number)` pairs. An epoch is `epoch_size`
samples, or without that a sweep over the data. The last value holds for good.
"""

import warnings
from collections.abc import Sequence
from enum import Enum
from numbers import Real
from typing import TypeAlias

from .._cinetik import Schedule

__all__ = [
    "IGNORE",
    "UnitType",
    "learning_parameter_schedule",
    "learning_parameter_schedule_per_sample",
    "learning_rate_schedule",
    "momentum_as_time_constant_schedule",
    "momentum_schedule",
    "momentum_schedule_per_sample",
    "training_parameter_schedule",
]

Values: TypeAlias = "float | Sequence[float | tuple[int, float]] | Schedule"

IGNORE = 0
"""The `minibatch_size` of a value that applies once to each minibatch, whatever its size."""


class UnitType(Enum):
    """What a value of `learning_rate_schedule` applies to."""

    sample = "sample"
    minibatch = "minibatch"


def learning_parameter_schedule(
    schedule: Values, minibatch_size: int | None = None, epoch_size: int | None = None
) -> Schedule:
    """Values that are meant for `minibatch_size` samples. Without one, the learner's applies, or else `IGNORE`."""
    if isinstance(schedule, Schedule):
        return schedule if minibatch_size is None else schedule.per(minibatch_size)
    if epoch_size is not None and isinstance(schedule, Real):
        warnings.warn("epoch_size means nothing to a schedule of one number", RuntimeWarning, stacklevel=2)
    return Schedule(schedule, minibatch_size, epoch_size)


def learning_parameter_schedule_per_sample(schedule: Values, epoch_size: int | None = None) -> Schedule:
    """Values that are meant for one sample."""
    return learning_parameter_schedule(schedule, 1, epoch_size)


def training_parameter_schedule(
    schedule: Values, unit: UnitType | str = UnitType.minibatch, epoch_size: int | None = None
) -> Schedule:
    """Values that are meant for one sample or for one minibatch."""
    size = 1 if UnitType(unit) == UnitType.sample else IGNORE
    return schedule if isinstance(schedule, Schedule) else learning_parameter_schedule(schedule, size, epoch_size)


def learning_rate_schedule(lr: Values, unit: UnitType | str, epoch_size: int | None = None) -> Schedule:
    """Learning rates for one sample or for one minibatch."""
    return training_parameter_schedule(lr, unit, epoch_size)


def momentum_schedule(momentum: Values, epoch_size: int | None = None, minibatch_size: int | None = None) -> Schedule:
    """Momenta that apply once in `minibatch_size` samples. Without one, the learner's applies, or else `IGNORE`."""
    return learning_parameter_schedule(momentum, minibatch_size, epoch_size)


def momentum_schedule_per_sample(momentum: Values, epoch_size: int | None = None) -> Schedule:
    """Momenta that apply once to each sample."""
    return learning_parameter_schedule(momentum, 1, epoch_size)


def momentum_as_time_constant_schedule(momentum: Values, epoch_size: int | None = None) -> Schedule:
    """Momenta given as the number of samples over which a gradient fades to 1/e. Zero means no momentum."""
    if isinstance(momentum, Schedule):
        return momentum
    return learning_parameter_schedule(momentum, 1, epoch_size).as_time_constants()
