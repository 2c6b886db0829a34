"""Progress as lines of text."""

import os
import time
from pathlib import Path
from typing import Any

from .. import _cinetik
from .writer import NEVER, Counts, ProgressWriter, Sums

_HEARTBEAT_SECONDS = 10


class ProgressPrinter(ProgressWriter):
    """Prints summaries, and an update after each of the `first` minibatches and then every `freq`.

    A `freq` of 0 prints a table of minibatches 1, 3, 7 and so on instead. `test_freq` and `test_first` are the same
    for testing. `log_to_file` names a file to write instead, to which a `rank` is appended. `gen_heartbeat` prints a
    line every ten seconds, for job schedulers that watch for one.
    """

    def __init__(
        self,
        freq: int | None = None,
        first: int = 0,
        tag: str = "",
        log_to_file: str | os.PathLike[str] | None = None,
        rank: int | None = None,
        gen_heartbeat: bool = False,
        num_epochs: int | None = None,
        test_freq: int | None = None,
        test_first: int = 0,
        metric_is_pct: bool = True,
        distributed_freq: int | None = None,
        distributed_first: int = 0,
    ) -> None:
        self.freq, self.test_freq = (NEVER if period is None else period for period in (freq, test_freq))
        self.first, self.gen_heartbeat, self.epochs = first, gen_heartbeat, 0
        merges = NEVER if distributed_freq is None else distributed_freq
        super().__init__(self.freq, first, self.test_freq, test_first, merges, distributed_first)
        self._lines = _cinetik.ProgressLines(tag or "", num_epochs and int(num_epochs), bool(metric_is_pct))
        self._heartbeat, self._epoch_start = -float(_HEARTBEAT_SECONDS), time.monotonic()
        self._since_start, self._since_last = _Tally(), _Tally()
        self.logfilename = None if log_to_file is None else os.fspath(log_to_file) + f"rank{rank}" * (rank is not None)
        if self.logfilename is not None:
            print(f"Redirecting log to file {self.logfilename}")
            Path(self.logfilename).write_text(f"{self.logfilename}\n", encoding="utf-8")
            self.log(f"CNTKCommandTrainInfo: train : {num_epochs or 300}")
            self.log(f"CNTKCommandTrainInfo: CNTKNoMoreCommands_Total : {num_epochs or 300}")
            self.log("CNTKCommandTrainBegin: train")
        if freq == 0:
            self.log(self._lines.TABLE_HEAD)

    def log(self, message: str) -> None:
        """Prints a line where the others go."""
        if self.logfilename is None:
            print(message)
        else:
            with open(self.logfilename, "a", encoding="utf-8") as file:
                print(message, file=file)

    def end_progress_print(self, msg: str = "") -> None:
        """Marks the end of training. `msg` follows in a log file."""
        self.log("CNTKCommandTrainEnd: train")
        if msg and self.logfilename is not None:
            self.log(msg)

    def write(self, key: str, value: Any) -> None:
        self.log(f"{key}: {value}")

    def on_training_update_end(self) -> None:
        if self.gen_heartbeat and time.monotonic() - self._heartbeat >= _HEARTBEAT_SECONDS:
            self._heartbeat = time.monotonic()
            print("PROGRESS: 0.00%")

    def on_write_training_update(
        self, samples: Counts, updates: Counts, aggregate_loss: Sums, aggregate_metric: Sums | None
    ) -> None:
        totals = samples, updates, aggregate_loss, aggregate_metric or (0, 0)
        self.log(self._lines.update(totals, False, aggregate_metric is not None, self.freq == 0))

    def on_write_test_update(self, samples: Counts, updates: Counts, aggregate_metric: Sums) -> None:
        self.log(self._lines.update((samples, updates, (0, 0), aggregate_metric), True, True, self.test_freq == 0))

    def on_write_distributed_sync_update(self, samples: Counts, updates: Counts, aggregate_metric: Sums) -> None:
        exchanges, seen = updates[1] - updates[0], samples[1] - samples[0]
        self.log(f"Distributed training: #Syncs elapsed = {exchanges}, #Samples elapsed = {seen}")

    def on_write_training_summary(
        self,
        samples: int,
        updates: int,
        summaries: int,
        aggregate_loss: float,
        aggregate_metric: float | None,
        elapsed_milliseconds: float,
    ) -> None:
        if self.freq != 0:
            totals = samples, updates, summaries, aggregate_loss, aggregate_metric or 0, elapsed_milliseconds
            self.log(self._lines.summary(totals, False, aggregate_metric is not None))

    def on_write_test_summary(
        self, samples: int, updates: int, summaries: int, aggregate_metric: float, elapsed_milliseconds: float
    ) -> None:
        totals = samples, updates, summaries, 0, aggregate_metric, elapsed_milliseconds
        self.log(self._lines.summary(totals, True, True))

    # The rest serves scripts that tell the printer of each minibatch themselves, instead of giving it to a trainer.

    def update(self, loss: float, minibatch_size: int, metric: float | None = None) -> None:
        """Takes in the mean loss and metric of a minibatch, and prints an update if one is due."""
        now, recent = self._since_start, self._since_last
        for tally in now, recent:
            tally.add(loss, metric or 0.0, minibatch_size)
        self.on_training_update_end()
        if _cinetik.is_update_due((self.freq, self.first), now.updates):
            samples, updates, losses, metrics = ((total - new, total) for total, new in zip(now.sums(), recent.sums()))
            self.on_write_training_update(samples, updates, losses, None if metric is None else metrics)
            self.reset_last()

    def update_with_trainer(self, trainer: Any, with_metric: bool = False) -> None:
        """Takes in the last minibatch of `trainer`."""
        if samples := trainer.previous_minibatch_sample_count:
            metric = trainer.previous_minibatch_evaluation_average if with_metric else None
            self.update(trainer.previous_minibatch_loss_average, samples, metric)

    def epoch_summary(self, with_metric: bool = False) -> tuple[float, float, int] | None:
        """Prints a summary and returns what `reset_start` does. With a `freq` of 0 it does neither."""
        self.epochs += 1
        if self.freq == 0:
            return None
        started, self._epoch_start = self._epoch_start, time.monotonic()
        samples, updates, loss, metric = self._since_start.sums()
        elapsed = (self._epoch_start - started) * 1000
        self.on_write_training_summary(samples, updates, self.epochs, loss, metric if with_metric else None, elapsed)
        return self.reset_start()

    def reset_start(self) -> tuple[float, float, int]:
        """The mean loss, mean metric and samples of the epoch, which begins anew."""
        means, self._since_start, self._since_last = self._since_start.means(), _Tally(), _Tally()
        return means

    def reset_last(self) -> tuple[float, float, int]:
        """The mean loss, mean metric and samples since the last update, whose count begins anew."""
        means, self._since_last = self._since_last.means(), _Tally()
        return means

    def avg_loss_since_start(self) -> float:
        """The mean loss of a sample since the last summary."""
        return self._since_start.means()[0]

    def avg_metric_since_start(self) -> float:
        """The mean metric of a sample since the last summary."""
        return self._since_start.means()[1]

    def avg_loss_since_last(self) -> float:
        """The mean loss of a sample since the last line."""
        return self._since_last.means()[0]

    def avg_metric_since_last(self) -> float:
        """The mean metric of a sample since the last line."""
        return self._since_last.means()[1]


class _Tally:
    samples = updates = 0
    loss = metric = 0.0

    def add(self, loss: float, metric: float, samples: int) -> None:
        self.samples += int(samples)
        self.updates += 1
        self.loss += loss * samples
        self.metric += metric * samples

    def sums(self) -> tuple[Any, ...]:
        return self.samples, self.updates, self.loss, self.metric

    def means(self) -> tuple[float, float, int]:
        return self.loss / max(self.samples, 1), self.metric / max(self.samples, 1), self.samples
