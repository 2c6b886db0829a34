"""The names of CNTK's native module that scripts use."""

from typing import Any

from ._cinetik import (
    Dictionary,
    NDArrayView,
    Value,
    allow_renaming_functions,
    get_max_num_cpu_threads,
    reset_random_seed,
    set_cpu_instructions,
    set_fixed_random_seed,
    set_max_num_cpu_threads,
)
from .learners import Learner
from .logging.writer import ProgressWriter
from .train.distributed import Communicator as DistributedCommunicator
from .train.distributed import DistributedLearner, block_momentum_distributed_learner, data_parallel_distributed_learner
from .train.distributed import WorkerDescriptor as DistributedWorkerDescriptor
from .train.distributed import mpi_communicator as mpicommunicator
from .train.distributed import quantized_mpi_communicator as quantized_mpicommunicator

__all__ = [
    "Dictionary",
    "DistributedCommunicator",
    "DistributedCommunicator_finalize",
    "DistributedLearner",
    "DistributedWorkerDescriptor",
    "NDArrayView",
    "ProgressWriter",
    "QuantizedDistributedCommunicator",
    "Value",
    "allow_renaming_functions",
    "create_block_momentum_distributed_learner",
    "create_data_parallel_distributed_learner",
    "create_quantized_data_parallel_distributed_learner",
    "get_max_num_cpu_threads",
    "mpicommunicator",
    "number_of_workers",
    "quantized_mpicommunicator",
    "reset_random_seed",
    "set_cpu_instructions",
    "set_fixed_random_seed",
    "set_max_num_cpu_threads",
    "use_sparse_gradient_aggregation_in_data_parallel_sgd",
    "worker_global_rank",
]

QuantizedDistributedCommunicator = DistributedCommunicator
DistributedCommunicator_finalize = DistributedCommunicator.finalize
number_of_workers = DistributedCommunicator.num_workers
worker_global_rank = DistributedCommunicator.rank


def create_data_parallel_distributed_learner(
    communicator: DistributedCommunicator, learner: Learner, distributed_after: int, is_async: bool = False
) -> DistributedLearner:
    """`data_parallel_distributed_learner` among these workers. It quantises if the communicator does."""
    return data_parallel_distributed_learner(learner, distributed_after, 32, is_async, communicator=communicator)


create_quantized_data_parallel_distributed_learner = create_data_parallel_distributed_learner


def create_block_momentum_distributed_learner(
    communicator: DistributedCommunicator, learner: Learner, distributed_after: int, block_size: int, *settings: Any
) -> DistributedLearner:
    """`block_momentum_distributed_learner` among these workers. The settings may leave out the time constant."""
    if settings and isinstance(settings[0], bool):
        settings = (None, *settings)
    names = (
        "block_momentum_as_time_constant use_nestrov_momentum reset_sgd_momentum_after_aggregation block_learning_rate"
    )
    named = dict(zip(names.split(), settings))
    return block_momentum_distributed_learner(
        learner, block_size, distributed_after=distributed_after, communicator=communicator, **named
    )


def use_sparse_gradient_aggregation_in_data_parallel_sgd(enable: bool) -> None:
    """Changes nothing: sparse gradients stay sparse on every device."""
