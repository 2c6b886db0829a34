"""The base of progress writers."""

import sys
import weakref
from collections.abc import Iterable
from typing import Any

from .. import _cinetik

NEVER = sys.maxsize

Counts = tuple[int, int]
Sums = tuple[float, float]


class ProgressWriter:
    """Is told how training and testing go. A subclass overrides the methods that it needs.

    An update follows each of the first so many minibatches, and then each with the frequency; with 0, minibatches
    1, 3, 7 and so on. Its arguments are pairs of totals since the last summary: as of the update before, and now.
    """

    def __init__(
        self,
        training_update_write_frequency: int,
        training_first_updates_to_write: int,
        test_update_write_frequency: int,
        test_first_updates_to_write: int,
        distributed_sync_update_write_frequency: int = NEVER,
        distributed_sync_first_updates_to_write: int = 0,
    ) -> None:
        training = int(training_update_write_frequency), int(training_first_updates_to_write)
        test = int(test_update_write_frequency), int(test_first_updates_to_write)
        self._native = _cinetik.NativeWriter(weakref.proxy(self), training, test)
        self._sync_cadence = int(distributed_sync_update_write_frequency), int(distributed_sync_first_updates_to_write)
        self._synced = self._synced_at_update = (0, 0)

    def _block_merged(self, samples: int) -> None:
        self._synced = self._synced[0] + samples, self._synced[1] + 1
        if _cinetik.is_update_due(self._sync_cadence, self._synced[1]):
            before, now = self._synced_at_update, self._synced
            self._synced_at_update = now
            self.on_write_distributed_sync_update((before[0], now[0]), (before[1], now[1]), (0.0, 0.0))

    def __disown__(self) -> None:
        """Changes nothing: a trainer keeps its writers alive."""

    def total_training_updates(self) -> int:
        """The number of minibatches of training that this writer has been told of."""
        return self._native.minibatches(False)

    def total_test_updates(self) -> int:
        """The number of minibatches of testing that this writer has been told of."""
        return self._native.minibatches(True)

    def write(self, key: str, value: Any) -> None:
        """A learning rate or a momentum has a new value."""

    def on_training_update_end(self) -> None:
        """Follows every minibatch of training."""

    def on_write_training_update(
        self, samples: Counts, updates: Counts, aggregate_loss: Sums, aggregate_metric: Sums
    ) -> None:
        """An update on training is due."""

    def on_write_test_update(self, samples: Counts, updates: Counts, aggregate_metric: Sums) -> None:
        """An update on testing is due."""

    def on_write_distributed_sync_update(self, samples: Counts, updates: Counts, aggregate_metric: Sums) -> None:
        """An update on block momentum is due. It counts the samples and merges since the start."""

    def on_write_training_summary(
        self,
        samples: int,
        updates: int,
        summaries: int,
        aggregate_loss: float,
        aggregate_metric: float,
        elapsed_milliseconds: float,
    ) -> None:
        """An epoch has ended."""

    def on_write_test_summary(
        self, samples: int, updates: int, summaries: int, aggregate_metric: float, elapsed_milliseconds: float
    ) -> None:
        """A pass over test data has ended."""


def writer_list(writers: ProgressWriter | Iterable[ProgressWriter] | None) -> list[ProgressWriter]:
    """What a `progress_writers` argument stands for."""
    listed = list(writers) if isinstance(writers, Iterable) else [] if writers is None else [writers]
    for writer in listed:
        if not isinstance(writer, ProgressWriter) or not hasattr(writer, "_native"):
            raise TypeError(f"{writer!r} is no ProgressWriter, or has not called ProgressWriter.__init__")
    return listed
