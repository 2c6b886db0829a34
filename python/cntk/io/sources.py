"""Minibatch sources."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _cinetik
from .._cinetik import FULL_DATA_SWEEP, INFINITELY_REPEAT, MinibatchData, StreamInformation, Value
from ..variables import Record, Variable

__all__ = [
    "DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS",
    "FULL_DATA_SWEEP",
    "INFINITELY_REPEAT",
    "MinibatchData",
    "MinibatchSource",
    "MinibatchSourceFromData",
    "StreamInformation",
    "UserMinibatchSource",
    "create_composite_minibatch_source",
]

DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS = 128


class _NamedStreams:
    def stream_infos(self) -> list[StreamInformation]:
        """The streams that the source delivers."""
        raise NotImplementedError(f"{type(self).__name__} must define stream_infos")

    def stream_info(self, name: str) -> StreamInformation:
        """The stream called `name`."""
        streams = {stream.name: stream for stream in self.stream_infos()}
        if name not in streams:
            raise ValueError(f"there is no stream '{name}' among {list(streams)}")
        return streams[name]

    def __getitem__(self, name: str) -> StreamInformation:
        return self.stream_info(name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self.stream_infos()))})"

    def _by_name(self) -> Record:
        return Record(**{stream.name: stream for stream in self.stream_infos()})


class MinibatchSource(_NamedStreams):
    """Minibatches from one deserializer or a list of them, which are joined by sequence key.

    The data repeats until `max_samples` or `max_sweeps` is reached. Chunks come in a new order in each sweep, and the
    sequences of as many as fill the randomization window are mixed. `frame_mode` makes each step a sequence of its own,
    and `truncation_length` delivers sequences side by side, that many steps at a time. Up to `max_errors` malformed
    sequences are skipped with a warning. Reading always uses all cores, and `trace_level` changes nothing.
    """

    def __init__(
        self,
        deserializers: Any,
        max_samples: int = INFINITELY_REPEAT,
        max_sweeps: int = INFINITELY_REPEAT,
        randomization_window_in_chunks: int = DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS,
        randomization_window_in_samples: int = 0,
        randomization_seed: int = 0,
        trace_level: Any = None,
        multithreaded_deserializer: bool | None = None,
        frame_mode: bool = False,
        truncation_length: int = 0,
        randomize: bool = True,
        max_errors: int = 0,
    ) -> None:
        in_samples = randomization_window_in_samples != 0
        if in_samples and randomization_window_in_chunks not in (0, DEFAULT_RANDOMIZATION_WINDOW_IN_CHUNKS):
            raise ValueError("the randomization window is counted in chunks or in samples, not both")
        settings = {
            "maxSamples": int(max_samples),
            "maxSweeps": int(max_sweeps),
            "randomize": bool(randomize),
            "randomizationWindow": int(randomization_window_in_samples or randomization_window_in_chunks),
            "sampleBasedRandomizationWindow": bool(in_samples),
            "randomizationSeed": randomization_seed,
            "frameMode": bool(frame_mode),
            "truncationLength": truncation_length,
            "maxErrors": max_errors,
        }
        listed = deserializers if isinstance(deserializers, list | tuple) else [deserializers]
        self._attach(_cinetik.Reader(listed, settings))

    def _attach(self, reader: Any) -> None:
        self._reader = reader
        self._streams: list[StreamInformation] = reader.streams()

    def stream_infos(self) -> list[StreamInformation]:
        """The streams that the source delivers."""
        return list(self._streams)

    @property
    def streams(self) -> Record:
        """The streams by name: `source.streams.features`."""
        return self._by_name()

    def next_minibatch(
        self,
        minibatch_size_in_samples: int,
        input_map: Mapping[Any, StreamInformation] | None = None,
        device: Any = None,
        num_data_partitions: int | None = None,
        partition_index: int | None = None,
    ) -> dict[Any, MinibatchData]:
        """As many whole sequences as fit in the size, and at least one. The dict is empty at the end of the data.

        Its keys are the streams, or those of `input_map`. With partitions, the size is that of all of them together.
        """
        for stream in (input_map or {}).values():
            if stream not in self._streams:
                raise ValueError(f"input_map names {stream!r}, which is none of the source's streams {self._streams}")
        data = self._reader.next_share(minibatch_size_in_samples, num_data_partitions or 1, partition_index or 0)
        minibatch = dict(zip(self._streams, data))
        return {key: minibatch[stream] for key, stream in input_map.items()} if input_map and data else minibatch

    def get_checkpoint_state(self) -> dict[str, Any]:
        """The present place in the data."""
        return self._reader.checkpoint()

    def restore_from_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Goes on from a place that `get_checkpoint_state` gave."""
        self._reader.restore(checkpoint)

    @property
    def current_position(self) -> dict[str, Any]:
        """The present place in the data. Setting it goes back there."""
        return self.get_checkpoint_state()

    @current_position.setter
    def current_position(self, position: dict[str, Any]) -> None:
        self.restore_from_checkpoint(position)

    def is_infinite(self) -> bool:
        """Whether the data repeats for ever."""
        return self._reader.is_infinite()


def create_composite_minibatch_source(configuration: dict[str, Any]) -> MinibatchSource:
    """A source from a dict with the keys of CNTK's composite reader, such as `deserializers` and `randomize`."""
    source = MinibatchSource.__new__(MinibatchSource)
    source._attach(_cinetik.Reader.from_config(configuration))
    return source


class UserMinibatchSource(_NamedStreams):
    """The base of sources written in Python. Define `stream_infos` and `next_minibatch`, then call `__init__`."""

    def __init__(self) -> None:
        self.streams = self._by_name()

    def next_minibatch(
        self, num_samples: int, number_of_workers: int, worker_rank: int, device: Any = None
    ) -> dict[StreamInformation, MinibatchData]:
        """One worker's share of the next minibatch, by stream. An empty dict ends the data."""
        raise NotImplementedError(f"{type(self).__name__} must define next_minibatch")

    def get_checkpoint_state(self) -> dict[str, Any]:
        """The present place in the data. A source that cannot go back has none."""
        return {}

    def restore_from_checkpoint(self, state: dict[str, Any]) -> None:
        """Goes on from a place that `get_checkpoint_state` gave."""
        if state:
            raise NotImplementedError(f"{type(self).__name__} has a state, so it must define restore_from_checkpoint")

    def is_infinite(self) -> bool:
        """Whether the data repeats for ever."""
        return False


class MinibatchSourceFromData(UserMinibatchSource):
    """Minibatches from data in memory, in its order. None crosses the end of a sweep.

    Each value of `data_streams` is an array, CSR matrix or `Value` with one item for each sample, or a pair of the
    data and its type. With a type such as `Sequence[Tensor[3]]`, the data is a list of sequences.
    """

    def __init__(self, data_streams: Mapping[str, Any], max_samples: int = INFINITELY_REPEAT) -> None:
        values = [(name, _stream_value(data)) for name, data in data_streams.items()]
        self._memory = _cinetik.Reader.from_values(values, int(max_samples))
        self._streams: list[StreamInformation] = self._memory.streams()
        super().__init__()

    def stream_infos(self) -> list[StreamInformation]:
        """The streams that the source delivers."""
        return list(self._streams)

    def next_minibatch(
        self, num_samples: int, number_of_workers: int = 1, worker_rank: int = 0, device: Any = None
    ) -> dict[StreamInformation, MinibatchData]:
        """One worker's share of the next minibatch, by stream. The dict is empty at the end of the data."""
        return dict(zip(self._streams, self._memory.next_share(num_samples, number_of_workers, worker_rank)))

    def get_checkpoint_state(self) -> dict[str, Any]:
        """The present place in the data."""
        return self._memory.checkpoint()

    def restore_from_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Goes on from a place that `get_checkpoint_state` gave."""
        self._memory.restore(checkpoint)


def _stream_value(stream: Any) -> Value:
    data, kind = stream if isinstance(stream, tuple) else (stream, None)
    axes = getattr(kind, "dynamic_axes", ())
    if len(axes) < 2 or isinstance(data, Value):
        return Value(data)
    sequences = [item if hasattr(item, "shape") else np.asarray(item, np.float32) for item in data]
    first = Value(sequences[0]) if sequences else Value(np.zeros(0))
    return Value.create(Variable(first.shape[1:], first.dtype, dynamic_axes=axes), sequences)
