"""The class of all learners, and those whose rule the user writes."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._cinetik import NativeLearner, Schedule
from ..ops.functions import Function
from ..variables import Constant, Parameter
from .schedules import IGNORE

__all__ = ["Learner", "UserLearner", "universal"]


class Learner:
    """Updates some parameters by one rule. Functions such as `sgd` and `adam` make one."""

    def __init__(self, native: NativeLearner, minibatch_size: int | None = None) -> None:
        self._native, self._minibatch_size = native, minibatch_size

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.parameters)} parameters, learning_rate={self.learning_rate():g})"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters that it updates."""
        return self._native.parameters()

    @property
    def minibatch_size(self) -> int:
        """The size that the learner was made with. Setting `IGNORE` has the rule see the mean gradient."""
        return self._minibatch_size or IGNORE

    @minibatch_size.setter
    def minibatch_size(self, size: int) -> None:
        self._minibatch_size = size
        self._native.set_mean_gradient(size == IGNORE)

    def is_compatible_mode(self) -> bool:
        """Whether the rule sees the mean of the samples' gradients, as in other toolkits, rather than their sum."""
        return self._minibatch_size == IGNORE

    @property
    def _learning_rate_schedule(self) -> Schedule:
        return self._native.rate()

    def learning_rate(self) -> float:
        """The present value of the rate's schedule."""
        return self._native.learning_rate()

    def reset_learning_rate(self, learning_rate: Schedule) -> None:
        """Takes a new schedule, which starts now and keeps its own `minibatch_size`."""
        self._native.reset_rate(_checked(learning_rate))

    def reset_smoothed_gradients(self) -> None:
        """Forgets momentum and all other averages."""
        self._native.reset_state()

    def update(
        self, gradient_values: Mapping[Parameter, Any], training_sample_count: int, is_sweep_end: bool = False
    ) -> bool:
        """Applies each parameter's gradient, summed over the samples. With a rate of zero it only returns `False`."""
        return self._native.update(dict(gradient_values), training_sample_count, bool(is_sweep_end))

    def total_number_of_samples_seen(self) -> int:
        """How many samples its updates were made from."""
        return self._native.seen()[0]

    def total_number_of_minibatches_seen(self) -> int:
        """How many updates it has made."""
        return self._native.seen()[1]

    def total_number_of_sweeps_seen(self) -> int:
        """How many of its updates ended a sweep."""
        return self._native.seen()[2]

    def create_checkpoint(self) -> dict[str, Any]:
        """All that the learner needs to go on from here: its counts, its rate and its averages."""
        return self._native.checkpoint()

    def restore_from_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Goes on from what `create_checkpoint` gave."""
        self._native.restore(checkpoint)


class UserLearner(Learner):
    """The base of a learner written in Python. A subclass defines `update`.

    To keep a state in the trainer's checkpoints, it also defines `create_checkpoint` and `restore_from_checkpoint`.
    """

    def __init__(self, parameters: Iterable[Parameter], lr_schedule: Schedule, as_numpy: bool = True) -> None:
        super().__init__(NativeLearner.user(weakref.proxy(self), parameters, _checked(lr_schedule)))
        self.as_numpy = as_numpy

    def update(  # type: ignore[override]
        self, gradient_values: Mapping[Parameter, Any], training_sample_count: int, sweep_end: bool
    ) -> bool:
        """Changes the parameters, and tells whether learning goes on.

        Each gradient is summed over the samples, and is a NumPy array or, without `as_numpy`, an `NDArrayView`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def _update(self, gradients: Mapping[Parameter, Any], samples: int, sweep_end: bool) -> bool:
        if self.as_numpy:
            gradients = {parameter: gradient.asarray() for parameter, gradient in gradients.items()}
        return self.update(gradients, samples, sweep_end)

    def create_checkpoint(self) -> dict[str, Any]:
        """The subclass's own state."""
        return {}

    def restore_from_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Takes up the entries that `create_checkpoint` gave."""


def universal(
    update_func: Callable[[list[Parameter], list[Constant]], Function], parameters: Iterable[Parameter]
) -> Learner:
    """A learner whose rule is a graph.

    `update_func` gets the parameters and a constant for the summed gradient of each. It returns a function that
    changes the parameters with `assign`.
    """
    return Learner(NativeLearner.universal(update_func, parameters))


def _checked(rate: Schedule) -> Schedule:
    if not isinstance(rate, Schedule):
        raise ValueError(f"the rate must be a schedule, as learning_parameter_schedule makes, not {rate!r}")
    return rate
