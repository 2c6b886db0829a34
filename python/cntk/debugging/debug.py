"""Switches that help to find faults in models."""

import os

from .. import _cinetik
from ..ops.functions import Function

__all__ = ["save_as_legacy_model", "set_checked_mode"]


def set_checked_mode(enable: bool) -> None:
    """Changes nothing: Cinetik always checks shapes, axes and indices, and has no padding that could hide a fault."""


def save_as_legacy_model(root_op: Function, filename: str | os.PathLike[str]) -> None:
    """Saves a feed-forward network of products and elementwise ops in CNTK's v1 format."""
    _cinetik.save_model(root_op, filename, "cntk-v1")
