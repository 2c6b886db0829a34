"""The processes that `mpiexec` starts, and what they can do together."""

import atexit
import sys
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._cinetik import NativeCommunicator


@dataclass(frozen=True, order=True)
class WorkerDescriptor:
    """One process of a job."""

    global_rank: int = 0
    host_id: str = ""

    def is_main(self) -> bool:
        """Whether it is the first of the job."""
        return self.global_rank == 0

    @property
    def m_global_rank(self) -> int:
        """The same as `global_rank`."""
        return self.global_rank

    @property
    def m_host_id(self) -> str:
        """The same as `host_id`."""
        return self.host_id


class Communicator:
    """A group of workers, by default all. Each must make the same calls in the same order.

    A call raises, rather than waits for ever, if another worker makes a different one, fails or exits.
    """

    def __init__(self, native: NativeCommunicator | None = None) -> None:
        self._native = native or NativeCommunicator()

    @staticmethod
    def rank() -> int:
        """This process's number in the job, from 0."""
        return Communicator().current_worker().global_rank

    @staticmethod
    def num_workers() -> int:
        """The number of processes in the job."""
        return len(Communicator().workers())

    @staticmethod
    def finalize() -> None:
        """Waits until all workers have called this or exited, and ends MPI. Exiting does the same."""
        NativeCommunicator.finalize()

    def workers(self) -> list[WorkerDescriptor]:
        """In the order of their ranks."""
        return [WorkerDescriptor(*worker) for worker in self._native.workers()]

    def current_worker(self) -> WorkerDescriptor:
        """This process."""
        return WorkerDescriptor(*self._native.current_worker())

    def is_main(self) -> bool:
        """Whether this is the group's first worker, which writes checkpoints."""
        return self.current_worker() == self.workers()[0]

    def sub_group(self, workers: Iterable[WorkerDescriptor]) -> "Communicator":
        """The group of some of these workers, this one among them. The others need not know of it."""
        return Communicator(self._native.sub_group([(worker.global_rank, worker.host_id) for worker in workers]))

    def bytes_sent(self) -> int:
        """The bytes that this process has sent to other workers, through any communicator."""
        return self._native.bytes_sent()

    def barrier(self) -> None:
        """Waits for all workers."""
        self._native.barrier()

    def aggregate(self, values: Sequence[Any]) -> list[NDArray[Any]]:
        """The sum over all workers of each array in a list."""
        return [np.array(total.asarray()) for total in self._native.aggregate(_listed(values))]

    def aggregate_in_place(self, values: Sequence[NDArray[Any]]) -> None:
        """Overwrites each NumPy array in a list with its sum over all workers."""
        for value, total in zip(values, self.aggregate(values)):
            value[...] = total

    def quantized_aggregate(self, values: Sequence[Any], residuals: list[Any]) -> list[NDArray[Any]]:
        """The sums, quantised. The list `residuals` starts empty, and carries what one call loses over to the next."""
        sums, residuals[:] = self._native.quantized_aggregate(_listed(values), residuals)
        return [np.array(total.asarray()) for total in sums]

    def concatenate(self, value: Any) -> NDArray[Any]:
        """All workers' arrays, joined along their first axis. Numbers make a vector."""
        return np.array(self._native.concatenate(value).asarray())

    def gather(self, entries: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Every worker's dict on the main worker, and an empty list on the others."""
        return self._native.gather(dict(entries))

    def broadcast(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """The main worker's dict, on every worker."""
        return self._native.broadcast(dict(entries))


def mpi_communicator() -> Communicator:
    """All the processes that `mpiexec` started, or this one alone."""
    return Communicator()


def quantized_mpi_communicator(
    zero_threshold_for_1bit: bool = True, use_quantization_for_self_stripe: bool = False, num_quantization_bits: int = 1
) -> Communicator:
    """The same workers, who quantise gradients to 1, 2, 4, 8 or 16 bits.

    With a zero threshold one bit tells a number's sign, and else whether it is above its group's mean. Quantising the
    stripe that a worker adds up itself saves no bytes, but treats all workers alike.
    """
    flags = bool(zero_threshold_for_1bit), bool(use_quantization_for_self_stripe)
    return Communicator(NativeCommunicator().quantized(*flags, count(num_quantization_bits, "num_quantization_bits")))


def count(value: float, name: str) -> int:
    """A count may be written as a float, such as `1e6`."""
    if not value >= 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return int(min(value, sys.maxsize))


def _listed(values: Sequence[Any]) -> Sequence[Any]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"expected a list of arrays, found {type(values).__name__}")
    return values


@atexit.register
def _end_job_after_exception() -> None:
    if (error := getattr(sys, "last_value", None)) is not None:
        NativeCommunicator.abort(traceback.format_exception_only(error)[-1].strip())
