"""Measuring a model on held-out data."""

from . import evaluator
from .evaluator import *
