"""Descriptions of data sets, for `MinibatchSource`. Each built-in one is a dict, and no file is opened before that."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._cinetik import StreamInformation
from ..variables import Record

__all__ = [
    "Base64ImageDeserializer",
    "CBFDeserializer",
    "CTFDeserializer",
    "HTKFeatureDeserializer",
    "HTKMLFBinaryDeserializer",
    "HTKMLFDeserializer",
    "ImageDeserializer",
    "StreamConfiguration",
    "StreamDef",
    "StreamDefs",
    "UserDeserializer",
]

Path = str | os.PathLike[str]
Config = dict[str, Any]
Streams = Mapping[str, Record]

StreamDefs = Record


def StreamDef(
    field: str | None = None,
    shape: int | tuple[int, ...] | None = None,
    is_sparse: bool = False,
    transforms: list[Config] | None = None,
    context: tuple[int, int] | None = None,
    scp: Path | None = None,
    mlf: Path | list[Path] | None = None,
    broadcast: bool | None = None,
    defines_mb_size: bool = False,
    max_sequence_length: int = 65535,
) -> Record:
    """One stream of a deserializer.

    `field` is its name in a text or binary file, or `"image"` or `"label"` for images, which take `transforms`. With
    `defines_mb_size`, minibatch sizes count this stream's samples. The rest is for speech: a script file `scp` or label
    files `mlf`, the frames of `context` before and after, whether to `broadcast` one frame over its utterance, and the
    length above which an utterance is skipped.
    """
    optional = {
        "dim": shape,
        "transforms": transforms,
        "context": context,
        "scp": scp,
        "mlf": mlf,
        "broadcast": broadcast,
    }
    return Record(
        stream_alias=field,
        is_sparse=is_sparse or mlf is not None,
        defines_mb_size=defines_mb_size,
        max_sequence_length=max_sequence_length,
        **{name: value for name, value in optional.items() if value is not None},
    )


def StreamConfiguration(
    name: str, dim: int, is_sparse: bool = False, stream_alias: str = "", defines_mb_size: bool = False
) -> Record:
    """A `StreamDef` that carries its name. `CTFDeserializer` and `CBFDeserializer` take a list of these too."""
    return StreamDef(stream_alias or None, dim, is_sparse, defines_mb_size=defines_mb_size).updated_with(name=name)


def _input(stream: Record) -> Config:
    config: Config = {
        "format": "sparse" if stream.is_sparse else "dense",
        "definesMBSize": bool(stream.defines_mb_size),
    }
    if "dim" in stream:
        config["dim"] = [int(size) for size in np.atleast_1d(stream.dim)]
    if stream.stream_alias is not None:
        config["alias"] = stream.stream_alias
    return config


def _inputs(streams: Streams | list[Record]) -> Config:
    named = streams.items() if isinstance(streams, Mapping) else ((stream.name, stream) for stream in streams)
    return {name: _input(stream) for name, stream in named}


def _required(name: str, stream: Record, key: str, argument: str) -> Any:
    if key not in stream:
        raise ValueError(f"stream '{name}' needs the argument {argument} in its StreamDef")
    return stream[key]


def CTFDeserializer(filename: Path, streams: Streams | list[Record]) -> Config:
    """A file in the CNTK text format, with lines such as `7 |words 12:1 |label 0 1`."""
    return {"type": "CNTKTextFormatDeserializer", "file": os.fspath(filename), "input": _inputs(streams)}


def CBFDeserializer(filename: Path, streams: Streams | list[Record] = Record()) -> Config:
    """A file in the CNTK binary format. All its streams are read, and `streams` may give them other names."""
    return {"type": "CNTKBinaryFormatDeserializer", "file": os.fspath(filename), "input": _inputs(streams)}


def _images(kind: str, filename: Path, streams: Streams) -> Config:
    def describe(name: str, stream: Record) -> Config:
        if stream.stream_alias == "image":
            return {"transforms": list(stream.get("transforms", []))}
        if stream.stream_alias == "label":
            return {"labelDim": int(np.prod(_required(name, stream, "dim", "shape")))}
        raise ValueError(f"stream '{name}': the field is 'image' or 'label', not {stream.stream_alias!r}")

    inputs = {name: describe(name, stream) for name, stream in streams.items()}
    return {"type": kind, "file": os.fspath(filename), "input": inputs}


def ImageDeserializer(filename: Path, streams: Streams) -> Config:
    """Images listed in a map file, whose lines are an optional key, a path and a label, with tabs between.

    A path may begin with `...` for the map's folder, and `photos.zip@/cat.jpg` names a file in an archive.
    """
    return _images("ImageDeserializer", filename, streams)


def Base64ImageDeserializer(filename: Path, streams: Streams) -> Config:
    """A file whose lines are an optional key, a label and an image in base64, with tabs between."""
    return _images("Base64ImageDeserializer", filename, streams)


def HTKFeatureDeserializer(streams: Streams) -> Config:
    """HTK feature files, listed in each stream's `scp`."""

    def describe(name: str, stream: Record) -> Config:
        return _input(stream) | {
            "scpFile": os.fspath(_required(name, stream, "scp", "scp")),
            "contextWindow": stream.get("context", 0),
            "expandToUtterance": bool(stream.get("broadcast")),
            "maxSequenceLength": stream.max_sequence_length,
        }

    return {"type": "HTKFeatureDeserializer", "input": {name: describe(name, s) for name, s in streams.items()}}


def _labels(kind: str, streams: Streams, settings: Config) -> Config:
    def describe(name: str, stream: Record) -> Config:
        files = _required(name, stream, "mlf", "mlf")
        listed = files if isinstance(files, list | tuple) else [files]
        return _input(stream) | settings | {"mlfFile": [os.fspath(file) for file in listed]}

    return {"type": kind, "input": {name: describe(name, stream) for name, stream in streams.items()}}


def HTKMLFDeserializer(label_mapping_file: Path, streams: Streams, phoneBoundaries: bool = False) -> Config:
    """Master label files, given by each stream's `mlf`, as a one-hot class for each frame.

    `label_mapping_file` lists the states in the order of their classes. For CTC training, `phoneBoundaries` gives the
    first frame of each label a 2 instead of a 1.
    """
    settings = {"labelMappingFile": os.fspath(label_mapping_file or ""), "phoneBoundaries": bool(phoneBoundaries)}
    return _labels("HTKMLFDeserializer", streams, settings)


def HTKMLFBinaryDeserializer(streams: Streams) -> Config:
    """Master label files in CNTK's binary form, given by each stream's `mlf`."""
    return _labels("HTKMLFBinaryDeserializer", streams, {})


class UserDeserializer:
    """The base of deserializers written in Python. Its methods are called on the thread that asks for a minibatch."""

    def stream_infos(self) -> list[StreamInformation]:
        """The streams that each chunk has."""
        raise NotImplementedError(f"{type(self).__name__} must define stream_infos")

    def num_chunks(self) -> int:
        """How many chunks the data has."""
        raise NotImplementedError(f"{type(self).__name__} must define num_chunks")

    def get_chunk(self, chunk_id: int) -> dict[str, Any]:
        """By stream name: an array or CSR matrix with an item for each sample, or a list with one for each sequence."""
        raise NotImplementedError(f"{type(self).__name__} must define get_chunk")
