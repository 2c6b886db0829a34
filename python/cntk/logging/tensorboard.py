"""Progress as event files for TensorBoard."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _cinetik
from .writer import NEVER, Counts, ProgressWriter, Sums


class TensorBoardProgressWriter(ProgressWriter):
    """Writes summaries, an update every `freq` minibatches, and the graph of `model` to a new file in `log_dir`.

    Of several workers, only the one whose `rank` is 0 writes.
    """

    def __init__(
        self, freq: int | None = None, log_dir: str | os.PathLike[str] = ".", rank: int | None = None, model: Any = None
    ) -> None:
        super().__init__(NEVER if freq is None else freq, 0, NEVER, 0)
        self.closed = False
        self._file = None if rank else _cinetik.EventFile(log_dir)
        if model is not None and self._file:
            self._file.write_graph(model)

    def _open_file(self) -> Any:
        if self.closed:
            raise RuntimeError("this TensorBoardProgressWriter has been closed")
        return self._file

    def write_value(self, name: str, value: float, step: int) -> None:
        """Adds a point to the curve called `name`."""
        if file := self._open_file():
            file.write_value(str(name), float(value), int(step))

    def write_image(self, name: str, data: Mapping[Any, Any], step: int) -> None:
        """Writes the pictures that `data` holds for variables of shape (channels, height, width).

        Values run from 0 to 255. Colours are in the order of the image readers: blue, green, red.
        """
        if file := self._open_file():
            for variable, images in data.items():
                array = images.asarray() if hasattr(images, "asarray") else np.asarray(images, np.float32)
                file.write_images(str(name), array.reshape(-1, *variable.shape), int(step))

    def flush(self) -> None:
        """Only checks that the writer is open: each event is handed to the system as it is written."""
        self._open_file()

    def close(self) -> None:
        """Closes the file. Writing after that is an error."""
        self.closed, self._file = True, None

    def on_write_training_update(
        self, samples: Counts, updates: Counts, aggregate_loss: Sums, aggregate_metric: Sums
    ) -> None:
        if file := self._open_file():
            file.write_update((samples, updates, aggregate_loss, aggregate_metric), self.total_training_updates())

    def on_write_training_summary(
        self,
        samples: int,
        updates: int,
        summaries: int,
        aggregate_loss: float,
        aggregate_metric: float,
        elapsed_milliseconds: float,
    ) -> None:
        if file := self._open_file():
            totals = samples, updates, summaries, aggregate_loss, aggregate_metric, elapsed_milliseconds
            file.write_summary(totals, False, self.total_training_updates())

    def on_write_test_summary(
        self, samples: int, updates: int, summaries: int, aggregate_metric: float, elapsed_milliseconds: float
    ) -> None:
        if file := self._open_file():
            totals = samples, updates, summaries, 0, aggregate_metric, elapsed_milliseconds
            file.write_summary(totals, True, self.total_training_updates())
