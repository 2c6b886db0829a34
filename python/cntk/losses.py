"""Functions to minimise in training."""

from ._table.losses import *  # noqa: F403
