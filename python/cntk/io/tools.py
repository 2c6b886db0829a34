"""Writing data sets, and measuring them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import _cinetik
from .._cinetik import StreamInformation

__all__ = ["compute_input_per_dim_means_and_inv_std_devs", "sequence_to_cntk_text_format", "write_cbf"]


def sequence_to_cntk_text_format(seq_idx: int, alias_tensor_map: Mapping[str, Any]) -> str:
    """One sequence as lines of the CNTK text format. Each field has a list or array with an item for each step."""

    def text(alias: str, sample: Any) -> str:
        values = np.asarray(sample)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"field '{alias}': a step must be an array of numbers, not {type(sample).__name__}")
        return " ".join([f"|{alias}", *(values.astype(int) if values.dtype == bool else values).ravel().astype(str)])

    fields = [[text(alias, sample) for sample in steps] for alias, steps in sorted(alias_tensor_map.items())]
    steps = range(max(map(len, fields), default=0))
    return "\n".join(f"{seq_idx}\t" + " ".join(field[i] for field in fields if i < len(field)) for i in steps)


def write_cbf(filename: str | os.PathLike[str], source: Any, chunk_size_in_bytes: int = 32 << 20) -> int:
    """Writes the rest of a finite minibatch source in the CNTK binary format, and returns the number of sequences."""
    return _cinetik.write_cbf(filename, source, chunk_size_in_bytes)


def compute_input_per_dim_means_and_inv_std_devs(
    source: Any, streams: Iterable[StreamInformation] | None = None
) -> dict[StreamInformation, tuple[np.ndarray, np.ndarray]]:
    """For each of `streams`, or else all, what `per_dim_mean_variance_normalize` takes: means and inverse deviations.

    They are measured over the rest of the present sweep, and the source is put back where it was.
    """
    chosen = list(source.stream_infos() if streams is None else streams)
    moments = _cinetik.stream_moments(source, [stream.name for stream in chosen])
    return {stream: (mean, inverse) for stream, (mean, inverse) in zip(chosen, moments)}
