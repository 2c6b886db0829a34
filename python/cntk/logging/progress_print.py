"""Reports on training: lines of text, a bar on a terminal, and files for TensorBoard."""

import math
from collections.abc import Callable
from typing import Any

from .. import _cinetik
from .printer import ProgressPrinter
from .tensorboard import TensorBoardProgressWriter
from .writer import NEVER, ProgressWriter

__all__ = [
    "ProgressBar",
    "ProgressPrinter",
    "TensorBoardProgressWriter",
    "TrainingSummaryProgressCallback",
    "log_number_of_parameters",
]


class ProgressBar(ProgressWriter):
    """A bar with loss, metric, speed and time left, for training on this many `samples`; without them a spinner.

    It shows nothing unless standard error is a terminal.
    """

    def __init__(self, samples: int | None = None) -> None:
        self._native = _cinetik.NativeBar(samples)

    def close(self) -> None:
        """Leaves the bar as it stands, and moves the cursor past it."""
        self._native.finish()


class TrainingSummaryProgressCallback(ProgressWriter):
    """Calls `callback(epoch_index, loss, metric, samples)` with the sums of each summary of training."""

    def __init__(self, epoch_size: int, callback: Callable[[int, float, float, int], Any]) -> None:
        super().__init__(NEVER, 0, NEVER, 0)
        self._callback = callback

    def on_write_training_summary(
        self,
        samples: int,
        updates: int,
        summaries: int,
        aggregate_loss: float,
        aggregate_metric: float,
        elapsed_milliseconds: float,
    ) -> None:
        self._callback(summaries - 1, aggregate_loss, aggregate_metric, samples)


def log_number_of_parameters(model: Any, trace_level: int = 0) -> None:
    """Prints how many numbers `model` learns and, with a `trace_level`, the shape of each parameter."""
    shapes = [parameter.shape for parameter in model.parameters]
    is_settled = all(size >= 0 for shape in shapes for size in shape)
    count = sum(map(math.prod, shapes)) if is_settled else "so far unspecified number of"
    print(f"Training {count} parameters in {len(shapes)} parameter tensors.")
    if trace_level > 0:
        print("", *(f"\t{shape}" for shape in shapes), sep="\n")
