"""Tools for finding faults in models, and for finding where their time goes."""

from . import debug, profiler
from .debug import *
from .dump import *
from .profiler import *
