"""Data for a session or a test: a source, and the inputs that its streams feed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._cinetik import MinibatchSizeSchedule
from ..io import MinibatchSourceFromData
from ..ops.functions import Function


@dataclass
class Feed:
    source: Any
    inputs: Mapping[Any, Any] | None
    sizes: MinibatchSizeSchedule
    max_samples: int | None = None
    max_sweeps: int | None = None


def feed(
    data: Any,
    minibatch_size: Any,
    criterion: Function | None = None,
    inputs: Mapping[Any, Any] | None = None,
    streams: Sequence[Any] | None = None,
) -> Feed:
    """From a minibatch source, or from one sweep over a tuple with an array for each argument of `criterion`."""
    sizes = minibatch_size_schedule(minibatch_size)
    if streams is not None and inputs is not None:
        raise ValueError("give streams or model_inputs_to_streams, not both")
    if is_source(data):
        return Feed(data, inputs if streams is None or criterion is None else criterion.argument_map(*streams), sizes)
    if criterion is None or inputs is not None or streams is not None:
        raise ValueError("data in arrays needs the criterion function whose arguments they are, and takes no streams")
    arrays = criterion.argument_map(*(data if isinstance(data, tuple) else [data]))
    names = {variable: f"{index}:{variable.name}" for index, variable in enumerate(arrays)}
    source = MinibatchSourceFromData({names[variable]: (array, variable) for variable, array in arrays.items()})
    return Feed(source, names, sizes, max_sweeps=1)


def is_source(data: Any) -> bool:
    return hasattr(data, "next_minibatch")


def minibatch_size_schedule(schedule: Any, epoch_size: int = 1) -> MinibatchSizeSchedule:
    """Minibatch sizes from one number, or from a list of numbers and `(epochs, number)` pairs.

    An epoch is `epoch_size` samples, and the last size holds for good.
    """
    return schedule if isinstance(schedule, MinibatchSizeSchedule) else MinibatchSizeSchedule(schedule, epoch_size)
