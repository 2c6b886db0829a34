"""What `Function.train` and `Function.test` do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import _cinetik
from ..eval import Evaluator
from ..logging.writer import NEVER, Counts, ProgressWriter, Sums
from ..ops.functions import Function
from ..variables import Record
from ._feed import feed
from .trainer import Trainer, loss_and_metric
from .training_session import (
    CheckpointConfig,
    CrossValidationConfig,
    DataUnit,
    Frequency,
    TestConfig,
    training_session,
)


def train(
    criterion: Function,
    data: Any,
    minibatch_size: Any,
    streams: Sequence[Any] | None,
    inputs: Mapping[Any, Any] | None,
    learners: Any,
    callbacks: Any,
    progress_frequency: Frequency,
    max_epochs: int | None,
    epoch_size: int | None,
    max_samples: int | None,
) -> Record:
    if max_epochs is not None and max_samples is not None:
        raise ValueError("train: give max_epochs or max_samples, not both")
    training, epochs = feed(data, minibatch_size, criterion, inputs, streams), 1 if max_epochs is None else max_epochs
    if epoch_size and max_samples is None:
        max_samples = int(epochs * epoch_size)
    if progress_frequency is None:
        progress_frequency = epoch_size or (1, DataUnit.sweep)
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks] if callbacks else []
    configs = [_take(listed, kind) for kind in (CheckpointConfig, CrossValidationConfig, TestConfig)]
    history = _History(getattr(listed[0], "freq", 0) if listed else 0)
    trainer = Trainer(None, criterion, learners, [*listed, history])
    session = training_session(
        trainer, training.source, training.sizes, training.inputs or {}, progress_frequency, max_samples, *configs
    )
    session._feed.max_sweeps = epochs if max_samples is None else None
    session.train()
    result = session._test_result
    tested = {"test_summary": Record(metric=result[0], samples=result[1])} if result else {}
    return Record(updates=history.updates, epoch_summaries=history.summaries, **tested)


def test(
    criterion: Function,
    data: Any,
    minibatch_size: Any,
    streams: Sequence[Any] | None,
    inputs: Mapping[Any, Any] | None,
    callbacks: Any,
) -> Record:
    loss, metric = loss_and_metric(criterion)
    evaluator = Evaluator(loss if metric is None else metric, callbacks)
    held_out = feed(data, minibatch_size, criterion, inputs, streams)
    if not held_out.inputs:
        raise ValueError("test: a minibatch source needs streams or model_inputs_to_streams")
    mean, samples, _ = _cinetik.run_test(evaluator._native, held_out)
    return Record(metric=mean, samples=samples)


def _take(callbacks: list[Any], kind: type) -> Any:
    """Removes and returns the one callback of this kind, if there is one."""
    found = [callback for callback in callbacks if isinstance(callback, kind)]
    if len(found) > 1:
        raise ValueError(f"train: at most one {kind.__name__} may be among the callbacks")
    return callbacks.pop(callbacks.index(found[0])) if found else None


class _History(ProgressWriter):
    def __init__(self, frequency: int) -> None:
        super().__init__(frequency, 0, NEVER, 0)
        self.updates: list[Record] = []
        self.summaries: list[Record] = []

    def on_write_training_update(
        self, samples: Counts, updates: Counts, aggregate_loss: Sums, aggregate_metric: Sums
    ) -> None:
        self.updates.append(_means(*(now - before for before, now in (samples, aggregate_loss, aggregate_metric))))

    def on_write_training_summary(
        self,
        samples: int,
        updates: int,
        summaries: int,
        aggregate_loss: float,
        aggregate_metric: float,
        elapsed_milliseconds: float,
    ) -> None:
        self.summaries.append(_means(samples, aggregate_loss, aggregate_metric))


def _means(samples: float, loss: float, metric: float) -> Record:
    return Record(loss=loss / max(samples, 1), metric=metric / max(samples, 1), samples=samples)
