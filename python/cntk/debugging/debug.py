"""Switches that help to find faults in models."""

__all__ = ["set_checked_mode"]


def set_checked_mode(enable: bool) -> None:
    """Changes nothing: Cinetik always checks shapes, axes and indices, and has no padding that could hide a fault."""
