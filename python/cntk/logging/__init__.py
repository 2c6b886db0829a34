"""Progress reports, and searches and drawings of graphs."""

from . import graph, progress_print
from .graph import *
from .progress_print import *
from .trace import *
