"""Training on all the processes that `mpiexec` starts."""

from .._cinetik import NativeLearner
from ..learners import Learner
from ._communicator import Communicator, WorkerDescriptor, count, mpi_communicator, quantized_mpi_communicator

__all__ = [
    "Communicator",
    "DistributedLearner",
    "WorkerDescriptor",
    "block_momentum_distributed_learner",
    "data_parallel_distributed_learner",
    "mpi_communicator",
    "quantized_mpi_communicator",
]


class DistributedLearner(Learner):
    """A learner that several workers share. Its rate and averages are those of the learner within."""

    def __init__(self, native: NativeLearner, local: Learner, communicator: Communicator) -> None:
        super().__init__(native, local._minibatch_size)
        self._local, self._communicator = local, communicator
        self._is_metric_aggregator = False

    def communicator(self) -> Communicator:
        """The group of workers that learn together."""
        return self._communicator

    get_communicator = communicator

    @property
    def total_number_of_samples_seen(self) -> int:  # type: ignore[override]
        """By all workers together."""
        return self._native.seen()[0]

    def parallelization_after(self) -> int:
        """The samples of the warm start."""
        return self._native.distributed_after()

    def minibatch_size_scale_factor(self) -> int:
        """By how much a session multiplies the minibatch size: with block momentum, the number of workers."""
        return self._native.minibatch_scale()

    def set_as_metric_aggregator(self) -> None:
        """Is only remembered: a trainer adds up all workers' metrics whichever learners it has."""
        self._is_metric_aggregator = True

    def is_metric_aggregator(self) -> bool:
        """Whether `set_as_metric_aggregator` has been called."""
        return self._is_metric_aggregator


def data_parallel_distributed_learner(
    learner: Learner,
    distributed_after: int = 0,
    num_quantization_bits: int = 32,
    use_async_buffered_parameter_update: bool = False,
    *,
    communicator: Communicator | None = None,
) -> DistributedLearner:
    """Feeds `learner` the sum of all workers' gradients, so that they train as one process would on all their data.

    Until `distributed_after` samples have been seen, each worker trains alone. With fewer than 32 bits the gradients
    are quantised, and what that loses is added to the next ones. `communicator` may be a sub-group, or one that
    quantises.
    """
    if use_async_buffered_parameter_update:
        raise NotImplementedError(
            "asynchronous updates are not supported: gradients already travel during the backward pass"
        )
    communicator, bits = communicator or Communicator(), count(num_quantization_bits, "num_quantization_bits")
    after = count(distributed_after, "distributed_after")
    native = _native(learner).data_parallel(communicator._native, None if bits >= 32 else bits, after)
    return DistributedLearner(native, learner, communicator)


def block_momentum_distributed_learner(
    learner: Learner,
    block_size: int,
    block_momentum_as_time_constant: float | None = None,
    use_nestrov_momentum: bool = True,
    reset_sgd_momentum_after_aggregation: bool = True,
    block_learning_rate: float = 1.0,
    distributed_after: int = 0,
    *,
    communicator: Communicator | None = None,
) -> DistributedLearner:
    """Has `learner` work on each worker's own copy of the model, and merges the copies after each block.

    A block is `block_size` samples of all workers together. The sum of their changes goes through a momentum, by
    default `1 - 1 / workers`, and is scaled by `block_learning_rate`. In a session each worker gets a minibatch of the
    full size.
    """
    communicator = communicator or Communicator()
    flags = bool(use_nestrov_momentum), bool(reset_sgd_momentum_after_aggregation)
    settings = count(block_size, "block_size"), block_momentum_as_time_constant, *flags, block_learning_rate
    after = count(distributed_after, "distributed_after")
    return DistributedLearner(
        _native(learner).block_momentum(communicator._native, settings, after), learner, communicator
    )


def _native(learner: Learner) -> NativeLearner:
    if not isinstance(learner, Learner) or not hasattr(learner, "_native"):
        raise TypeError(f"{learner!r} is no Learner, or has not called UserLearner.__init__")
    return learner._native
