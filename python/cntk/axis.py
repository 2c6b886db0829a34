"""The static and dynamic axes of variables."""

from ._cinetik import Axis

__all__ = ["Axis"]
