"""The built-in learners. They share these arguments:

- `lr`, `momentum`, `variance_momentum`: a schedule, or a number or list from which one is made with `epoch_size`.
- `minibatch_size`: the number of samples that schedules which name none are meant for. `IGNORE` also has the rule see
  the mean gradient instead of the sum, as does the older `use_mean_gradient`.
- `unit_gain`: whether a new gradient weighs `1 - momentum` rather than 1. The default is `default_unit_gain_value()`.
- `gradient_clipping_threshold_per_sample`: limits each element of the mean gradient or, without
  `gradient_clipping_with_truncation`, its norm.
- `l2_regularization_weight`: adds this much of each parameter to its mean gradient.
- `gaussian_noise_injection_std_dev`: adds noise to the parameters after each update.
- `l1_regularization_weight`: then moves them towards zero, by this times the minibatch's learning rate.
"""

from collections.abc import Iterable
from math import inf
from typing import Any

from .._cinetik import NativeLearner, Schedule
from ..variables import Parameter
from .learner import Learner
from .schedules import IGNORE, Values, learning_parameter_schedule_per_sample, momentum_as_time_constant_schedule

__all__ = [
    "adadelta",
    "adagrad",
    "adam",
    "default_unit_gain_value",
    "fsadagrad",
    "momentum_sgd",
    "nesterov",
    "rmsprop",
    "set_default_unit_gain_value",
    "sgd",
]

_VARIANCE_MOMENTUM = momentum_as_time_constant_schedule(720_000)
_unit_gain = True


def default_unit_gain_value() -> bool:
    """Whether momentum has unit gain where a learner is not told."""
    return _unit_gain


def set_default_unit_gain_value(value: bool) -> None:
    """Sets what `default_unit_gain_value` gives."""
    global _unit_gain
    _unit_gain = bool(value)


def sgd(
    parameters: Iterable[Parameter],
    lr: Values,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """Stochastic gradient descent."""
    return _learner("sgd", **locals())


def momentum_sgd(
    parameters: Iterable[Parameter],
    lr: Values,
    momentum: Values,
    unit_gain: bool | None = None,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """Gradient descent with momentum. Rows that a sparse gradient lacks keep their values and their velocity."""
    return _learner("momentum_sgd", **locals())


def nesterov(
    parameters: Iterable[Parameter],
    lr: Values,
    momentum: Values,
    unit_gain: bool | None = None,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """Gradient descent with Nesterov's momentum."""
    return _learner("nesterov", **locals())


def adagrad(
    parameters: Iterable[Parameter],
    lr: Values,
    need_ave_multiplier: bool = True,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """AdaGrad. With `need_ave_multiplier`, steps are divided by the mean multiplier of a parameter's elements."""
    return _learner("adagrad", **locals())


def adadelta(
    parameters: Iterable[Parameter],
    lr: Values = learning_parameter_schedule_per_sample(1.0),
    rho: float = 0.95,
    epsilon: float = 1e-8,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """AdaDelta, whose averages keep `rho` of themselves in each step."""
    return _learner("adadelta", **locals())


def fsadagrad(
    parameters: Iterable[Parameter],
    lr: Values,
    momentum: Values,
    unit_gain: bool | None = None,
    variance_momentum: Values = _VARIANCE_MOMENTUM,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """AdaGrad on a running average of squared gradients, followed by momentum."""
    return _learner("fsadagrad", **locals())


def adam(
    parameters: Iterable[Parameter],
    lr: Values,
    momentum: Values,
    unit_gain: bool | None = None,
    variance_momentum: Values = _VARIANCE_MOMENTUM,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    epsilon: float = 1e-8,
    adamax: bool = False,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """Adam or Adamax. Only with `minibatch_size=IGNORE` is `lr` the step size of the paper."""
    return _learner("adam", **locals())


def rmsprop(
    parameters: Iterable[Parameter],
    lr: Values,
    gamma: float,
    inc: float,
    dec: float,
    max: float,
    min: float,
    need_ave_multiplier: bool = True,
    l1_regularization_weight: float = 0.0,
    l2_regularization_weight: float = 0.0,
    gaussian_noise_injection_std_dev: Values = 0.0,
    gradient_clipping_threshold_per_sample: float = inf,
    gradient_clipping_with_truncation: bool = True,
    use_mean_gradient: bool | None = None,
    minibatch_size: int | None = None,
    epoch_size: int | None = None,
) -> Learner:
    """RMSProp, whose average keeps `gamma` of itself in each step.

    Each element has a step size from `min` to `max`, times `inc` while its gradient keeps its sign and else `dec`.
    """
    return _learner("rmsprop", **locals())


def _learner(
    rule: str, use_mean_gradient: bool | None, minibatch_size: int | None, epoch_size: int | None, **settings: Any
) -> Learner:
    if use_mean_gradient:
        if minibatch_size not in (None, IGNORE):
            raise ValueError(f"{rule}: use_mean_gradient means minibatch_size=IGNORE, not {minibatch_size}")
        minibatch_size = IGNORE
    for key in settings.keys() & {"lr", "momentum", "variance_momentum", "gaussian_noise_injection_std_dev"}:
        if not isinstance(settings[key], Schedule):
            settings[key] = Schedule(settings[key], minibatch_size, epoch_size)
        elif minibatch_size is not None and not settings[key].is_minibatch_size_explicitly_specified:
            settings[key] = settings[key].per(minibatch_size)
    if use_mean_gradient and settings["lr"].minibatch_size == 1:
        # A rate for each sample of a mean gradient was once the only way to ask for a rate for each minibatch.
        settings["lr"] = settings["lr"].per(IGNORE)
    if settings.get("unit_gain") is None:
        settings["unit_gain"] = _unit_gain
    return Learner(NativeLearner(rule, settings, minibatch_size == IGNORE), minibatch_size)
