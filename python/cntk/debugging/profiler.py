"""Records how long reading, training, testing and checkpoints take."""

import os

from .. import _cinetik

__all__ = ["disable_profiler", "enable_profiler", "start_profiler", "stop_profiler"]


def start_profiler(dir: str | os.PathLike[str] = "profiler", sync_gpu: bool = True, reserve_mem: int = 2**25) -> None:
    """Readies a profile whose timeline takes at most `reserve_mem` bytes. Times are the host's, whatever `sync_gpu` is.

    Recording begins with `enable_profiler`, or after a training session's first checkpoint.
    """
    _cinetik.start_profiler(dir, reserve_mem)


def enable_profiler() -> None:
    """Begins or resumes recording."""
    _cinetik.set_profiler_enabled(True)


def disable_profiler() -> None:
    """Pauses recording."""
    _cinetik.set_profiler_enabled(False)


def stop_profiler() -> None:
    """Writes a table of times, and a timeline for Perfetto or Chrome's tracing page."""
    _cinetik.stop_profiler()
