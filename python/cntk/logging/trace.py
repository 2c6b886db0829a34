"""How much Cinetik says of its own accord."""

from enum import IntEnum

__all__ = ["TraceLevel", "get_trace_level", "set_trace_level"]


class TraceLevel(IntEnum):
    """From least to most. `Error` silences the note that a trainer leaves parameters untrained."""

    Error = 0
    Warning = 1
    Info = 2


_level = TraceLevel.Warning


def set_trace_level(value: TraceLevel | int) -> None:
    """Sets the level for the whole process."""
    global _level
    _level = TraceLevel(value)


def get_trace_level() -> TraceLevel:
    """The level, which is `Warning` at first."""
    return _level
