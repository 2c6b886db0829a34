"""`Evaluator`, which averages a metric over minibatches."""

from collections.abc import Iterable
from typing import Any

from .. import _cinetik
from ..device import DeviceDescriptor
from ..logging.writer import ProgressWriter, writer_list
from ..ops.functions import Function, combine
from ..variables import Variable

__all__ = ["Evaluator"]


class Evaluator:
    """Averages `eval_function` over the samples of minibatches, and tells progress writers of it."""

    def __init__(
        self,
        eval_function: Function | Variable,
        progress_writers: ProgressWriter | Iterable[ProgressWriter] | None = None,
    ) -> None:
        self._function, self._writers = as_function(eval_function), writer_list(progress_writers)
        self._native = _cinetik.NativeEvaluator(self._function, [writer._native for writer in self._writers])

    def __repr__(self) -> str:
        return f"Evaluator({self._function})"

    @property
    def evaluation_function(self) -> Function:
        """The metric."""
        return self._function

    def test_minibatch(
        self, arguments: Any, device: DeviceDescriptor | None = None, distributed: bool = False
    ) -> float:
        """The mean metric of a sample. `arguments` are as for `Function.eval`.

        With `distributed` it is the mean over all workers, who call this together. One without data passes `{}`.
        """
        return self._native.test_minibatch(arguments, device, bool(distributed))

    def print_node_timing(self) -> None:
        """Prints how long each layer takes alone, on the last minibatch since `cntk.debugging.set_node_timing`."""
        for line in self._native.node_times():
            print(line)

    def summarize_test_progress(self) -> None:
        """Has the progress writers sum up the minibatches since the last summary."""
        self._native.summarize()


def as_function(value: Function | Variable) -> Function:
    """A function, or the one whose only output is this variable."""
    return value if isinstance(value, Function) else combine(value)
