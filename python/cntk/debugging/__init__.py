"""Tools for finding faults in models."""

from . import debug
from .debug import *
