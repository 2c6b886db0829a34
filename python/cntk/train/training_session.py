"""A whole run of training, with its summaries, validation, checkpoints and test."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any, TypeAlias

from .. import _cinetik
from ..device import DeviceDescriptor
from ..ops.functions import Function
from ._feed import Feed, feed, minibatch_size_schedule
from .trainer import Trainer

__all__ = [
    "CheckpointConfig",
    "CrossValidationConfig",
    "DataUnit",
    "TestConfig",
    "TrainingSession",
    "minibatch_size_schedule",
    "training_session",
]


class DataUnit(IntEnum):
    """What a frequency counts."""

    sweep = 0
    sample = 1
    minibatch = 2


Frequency: TypeAlias = int | tuple[int, DataUnit] | None
"""A number of samples, or a number and its unit. Zero means never."""


def _period(frequency: Frequency, default: int) -> tuple[int, int]:
    period, unit = frequency if isinstance(frequency, tuple) else (frequency, DataUnit.sample)
    if period is not None and period < 0:
        raise ValueError(f"a frequency must not be negative, but is {period}")
    return default if period is None else int(period), DataUnit(unit)


class CheckpointConfig:
    """Saves the trainer and the place in the data at `filename`, with this `frequency` and at the end.

    `restore` goes on from a checkpoint that is already there. `preserve_all` keeps each under a numbered name.
    """

    def __init__(
        self,
        filename: str | os.PathLike[str] | None,
        frequency: Frequency = None,
        restore: bool = True,
        preserve_all: bool = False,
    ) -> None:
        if not filename and (frequency or preserve_all):
            raise ValueError("checkpoints need a filename")
        period = _period(frequency, sys.maxsize)
        self._settings = (filename, period, bool(restore), bool(preserve_all)) if filename else None


class CrossValidationConfig:
    """Measures the metric on `minibatch_source`, with this `frequency` and at the end.

    `callback(index, average_error, num_samples, num_minibatches)` follows each time, and returns whether training goes
    on. The data may also be a tuple with an array for each argument of `criterion`. `source` and `mb_size` are old
    names.
    """

    def __init__(
        self,
        minibatch_source: Any = None,
        frequency: Frequency = None,
        minibatch_size: Any = 32,
        callback: Callable[[int, float, int, int], bool] | None = None,
        max_samples: int | None = None,
        model_inputs_to_streams: Mapping[Any, Any] | None = None,
        criterion: Function | None = None,
        source: Any = None,
        mb_size: Any = None,
    ) -> None:
        data = minibatch_source if source is None else source
        self.callback, self._feed = callback, None
        self._period = _period(frequency, 0 if data is None and callback is None else sys.maxsize)
        if data is not None:
            self._feed = feed(data, mb_size or minibatch_size, criterion, model_inputs_to_streams)
            self._feed.max_samples = max_samples


class TestConfig:
    """Measures the metric on `minibatch_source` once training is over.

    The data may also be a tuple with an array for each argument of `criterion`. `source` and `mb_size` are old names.
    """

    __test__ = False  # pytest would take the name for that of a test

    def __init__(
        self,
        minibatch_source: Any = None,
        minibatch_size: Any = 32,
        model_inputs_to_streams: Mapping[Any, Any] | None = None,
        criterion: Function | None = None,
        source: Any = None,
        mb_size: Any = None,
    ) -> None:
        data = minibatch_source if source is None else source
        self._feed = None if data is None else feed(data, mb_size or minibatch_size, criterion, model_inputs_to_streams)


class TrainingSession:
    """Trains until the data ends, `max_samples` have been seen, every rate is zero, or validation says so.

    Validation and test feed the inputs from the streams of the same names, unless they have a mapping of their own.
    """

    def __init__(
        self,
        trainer: Trainer,
        mb_source: Any,
        mb_size: Any,
        model_inputs_to_streams: Mapping[Any, Any],
        max_samples: int | None,
        progress_frequency: Frequency,
        checkpoint_config: CheckpointConfig | None,
        cv_config: CrossValidationConfig | None,
        test_config: TestConfig | None,
    ) -> None:
        if not isinstance(trainer, Trainer) or mb_source is None or not model_inputs_to_streams:
            raise ValueError("a training session needs a Trainer, a minibatch source, and the streams of the inputs")
        self._trainer, self._summaries = trainer, _period(progress_frequency, 0)
        self._feed = Feed(mb_source, model_inputs_to_streams, minibatch_size_schedule(mb_size), max_samples)
        self._checkpoints = checkpoint_config or CheckpointConfig(None)
        self._validation, self._test = cv_config or CrossValidationConfig(), test_config or TestConfig()
        self._test_result: tuple[float, int, int] | None = None

    def train(self, device: DeviceDescriptor | None = None) -> None:
        """Runs the session."""
        held_out, test = (
            data and replace(data, inputs=data.inputs or self._feed.inputs)
            for data in (self._validation._feed, self._test._feed)
        )
        validation = held_out, self._validation._period, self.on_cross_validation_end
        self._test_result = _cinetik.run_session(
            self._trainer._native, self._feed, self._summaries, self._checkpoints._settings, validation, test, device
        )

    def on_cross_validation_end(self, index: int, average_error: float, num_samples: int, num_minibatches: int) -> bool:
        """Follows each validation, and tells whether training goes on."""
        callback = self._validation.callback
        return callback is None or callback(index, average_error, num_samples, num_minibatches)


def training_session(
    trainer: Trainer,
    mb_source: Any,
    mb_size: Any,
    model_inputs_to_streams: Mapping[Any, Any],
    progress_frequency: Frequency = None,
    max_samples: int | None = None,
    checkpoint_config: CheckpointConfig | None = None,
    cv_config: CrossValidationConfig | None = None,
    test_config: TestConfig | None = None,
) -> TrainingSession:
    """A `TrainingSession`, whose progress writers sum up with `progress_frequency`."""
    configs = checkpoint_config, cv_config, test_config
    return TrainingSession(
        trainer, mb_source, mb_size, model_inputs_to_streams, max_samples, progress_frequency, *configs
    )
