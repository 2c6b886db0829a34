"""Ops that draw random numbers anew in each pass."""

from ._table.random import *  # noqa: F403
