"""Rewriting graphs."""

from . import converter, optimized_rnnstack_converter
from .converter import *
from .optimized_rnnstack_converter import *
