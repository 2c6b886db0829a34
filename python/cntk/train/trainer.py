"""`Trainer`, which runs minibatches through a loss and hands the gradients to learners."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _cinetik
from ..device import DeviceDescriptor
from ..eval.evaluator import as_function
from ..learners import Learner
from ..logging.trace import TraceLevel, get_trace_level
from ..logging.writer import ProgressWriter, writer_list
from ..ops.functions import Function
from ..variables import Variable

__all__ = ["Trainer"]


class Trainer:
    """Trains the parameters that `parameter_learners` have, so as to lower a loss.

    `criterion` is the loss, a pair of the loss and a metric, or one function with both as its outputs. `model` may be
    `None`.
    """

    _prints_plan = False

    def __init__(
        self,
        model: Function | Variable | None,
        criterion: Any,
        parameter_learners: Learner | Iterable[Learner],
        progress_writers: ProgressWriter | Iterable[ProgressWriter] | None = None,
    ) -> None:
        self._model = None if model is None else as_function(model)
        self._loss, self._metric = loss_and_metric(criterion)
        self._learners = (
            tuple(parameter_learners) if isinstance(parameter_learners, Iterable) else (parameter_learners,)
        )
        for learner in self._learners:
            if not isinstance(learner, Learner) or not hasattr(learner, "_native"):
                raise TypeError(f"{learner!r} is no Learner, or has not called UserLearner.__init__")
        self._writers = writer_list(progress_writers)
        learners, writers = [learner._native for learner in self._learners], [it._native for it in self._writers]
        self._native = _cinetik.NativeTrainer(self._model, self._loss, self._metric, learners, writers)
        self._owes_plan = self._prints_plan
        learned = {parameter for learner in self._learners for parameter in learner.parameters}
        if (left := len(set(self._loss.parameters) - learned)) and get_trace_level() >= TraceLevel.Warning:
            print(f"Note: no learner has {left} of the parameters, so they will not be trained.", file=sys.stderr)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(loss={self._loss}, learners={list(self._learners)})"

    @property
    def model(self) -> Function | None:
        """The model, if one was given."""
        return self._model

    @property
    def loss_function(self) -> Function:
        """What training lowers."""
        return self._loss

    @property
    def evaluation_function(self) -> Function | None:
        """The metric, if there is one."""
        return self._metric

    @property
    def parameter_learners(self) -> tuple[Learner, ...]:
        """The learners, in the order given."""
        return self._learners

    def train_minibatch(
        self,
        arguments: Any,
        outputs: Iterable[Variable] | None = None,
        device: DeviceDescriptor | None = None,
        is_sweep_end: bool | None = None,
    ) -> Any:
        """Updates the parameters from `arguments`, which are as for `Function.eval`.

        Returns whether learning goes on: not after an empty dict, nor once every rate is zero. With `outputs` it
        returns a pair of that and a dict of their values. `is_sweep_end` is for data that does not come from a reader.
        A worker without data passes an empty dict, and learning then goes on until no worker has any.
        """
        if self._owes_plan and (not isinstance(arguments, dict) or arguments):
            self._owes_plan = False
            print(self.plan(arguments, device), file=sys.stderr)
        if not outputs:
            return self._native.train_minibatch(arguments, (), device, is_sweep_end)[0]
        wanted = [outputs] if isinstance(outputs, Function | Variable) else list(outputs)
        updated, values = self._native.train_minibatch(arguments, wanted, device, is_sweep_end)
        return updated, dict(zip(wanted, values))

    def test_minibatch(self, arguments: Any, device: DeviceDescriptor | None = None) -> float:
        """The mean metric of a sample."""
        return self._native.evaluator().test_minibatch(arguments, device, False)

    def synchronize(self) -> None:
        """Leaves all workers with the same weights, by ending block momentum's block early. All must call it."""
        self._native.synchronize()

    @property
    def previous_minibatch_loss_average(self) -> float:
        """The mean loss of the last minibatch, from before its update."""
        return self._native.previous_loss()

    @property
    def previous_minibatch_evaluation_average(self) -> float:
        """The mean metric of the last minibatch, from before its update."""
        return self._native.previous_metric()

    @property
    def previous_minibatch_sample_count(self) -> int:
        """The number of samples that the loss had in the last minibatch."""
        return self._native.previous_samples()

    @property
    def total_number_of_samples_seen(self) -> int:
        """How many samples of the loss it has learned from."""
        return self._native.seen()[0]

    def summarize_training_progress(self) -> None:
        """Has the progress writers sum up the training since the last summary."""
        self._native.summarize(False)

    def summarize_test_progress(self) -> None:
        """Has the progress writers sum up the testing since the last summary."""
        self._native.summarize(True)

    def save_checkpoint(
        self, filename: str | os.PathLike[str], external_state: Mapping[str, Any] | None = None
    ) -> None:
        """Saves the model at `filename`, and the learners and `external_state` beside it with the ending `.ckp`.

        After a crash or a full disk, restoring finds the old checkpoint or the new one, whole. With distributed
        learners all workers call this together.
        """
        self._native.save_checkpoint(filename, dict(external_state or {}))

    def restore_from_checkpoint(self, filename: str | os.PathLike[str]) -> dict[str, Any]:
        """Goes on from a checkpoint, and returns its external state. A failure changes nothing."""
        return self._native.restore_checkpoint(filename)

    def print_node_timing(self) -> None:
        """Prints how long each layer takes alone, on the last minibatch since `cntk.debugging.set_node_timing`."""
        for line in self._native.node_times():
            print(line)

    def plan(self, arguments: Any, device: DeviceDescriptor | None = None) -> str:
        """The kernels that a step on such `arguments` is compiled to, as text."""
        return self._native.plan(arguments, device)


def loss_and_metric(criterion: Any) -> tuple[Function, Function | None]:
    """The two parts of a criterion."""
    if isinstance(criterion, Function) and len(criterion.outputs) > 1:
        criterion = criterion.outputs
    parts = list(criterion) if isinstance(criterion, list | tuple) else [criterion]
    if len(parts) not in (1, 2) or parts[0] is None:
        raise ValueError(f"a criterion is a loss, or a loss and a metric, not {criterion!r}")
    return as_function(parts[0]), None if len(parts) == 1 or parts[1] is None else as_function(parts[1])
