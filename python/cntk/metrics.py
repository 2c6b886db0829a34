"""Measures of a model's quality, which have no gradient."""

from ._table.metrics import *  # noqa: F403
