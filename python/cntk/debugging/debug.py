"""Switches that help to find faults in models."""

import os

from .. import _cinetik
from ..ops.functions import Function
from ..train.trainer import Trainer
from .stepper import DEBUG_USAGE, debug_model

__all__ = [
    "DEBUG_USAGE",
    "debug_model",
    "force_deterministic",
    "save_as_legacy_model",
    "set_checked_mode",
    "set_computation_network_trace_level",
    "set_node_timing",
]


def force_deterministic(seed: int) -> None:
    """Gives `seed` to all that has none. With the same seeds and thread count, a run on a CPU repeats bit for bit."""
    _cinetik.set_fixed_random_seed(seed)


def set_computation_network_trace_level(level: int) -> None:
    """Above 0, each trainer that is made from now on prints its compiled plan before its first minibatch.

    Fused kernels keep no values of single nodes to print: `debug_model` shows those.
    """
    Trainer._prints_plan = level > 0


def set_node_timing(enable: bool) -> None:
    """Has trainers and evaluators keep their last minibatch, on which `print_node_timing` times each layer."""
    _cinetik.set_node_timing(bool(enable))


def set_checked_mode(enable: bool) -> None:
    """Changes nothing: Cinetik always checks shapes, axes and indices, and has no padding that could hide a fault."""


def save_as_legacy_model(root_op: Function, filename: str | os.PathLike[str]) -> None:
    """Saves a feed-forward network of products and elementwise ops in CNTK's v1 format."""
    _cinetik.save_model(root_op, filename, "cntk-v1")
