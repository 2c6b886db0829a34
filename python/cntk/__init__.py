"""CNTK 2.7's API on Cinetik, a compiler for neural networks written in Rust."""

from . import _cinetik, axis, core, device
from .axis import *
from .core import *
from .default_options import *
from .device import *

# Scripts test this for the API they need. The distribution's own version is `cinetik_version`.
__version__ = "2.7"
cinetik_version: str = _cinetik.__version__

InferredDimension = -1
FreeDimension = -3
