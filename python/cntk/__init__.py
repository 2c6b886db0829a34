"""CNTK 2.7's API on Cinetik, a compiler for neural networks written in Rust."""

from . import (
    _cinetik,
    axis,
    cntk_py,
    core,
    debugging,
    device,
    eval,
    initializer,
    io,
    layers,
    learners,
    logging,
    losses,
    metrics,
    misc,
    ops,
    random,
    tensor,
    train,
    variables,
)
from .axis import *
from .cntk_py import get_max_num_cpu_threads, set_max_num_cpu_threads
from .core import *
from .default_options import *
from .device import *
from .eval import *
from .initializer import *
from .io import INFINITELY_REPEAT, MinibatchData
from .learners import *
from .losses import *
from .metrics import *
from .ops import *
from .train import *
from .variables import Constant, Parameter, Variable

# Scripts test this for the API they need. The distribution's own version is `cinetik_version`.
__version__ = "2.7"
cinetik_version: str = _cinetik.__version__

InferredDimension = -1
FreeDimension = -3
