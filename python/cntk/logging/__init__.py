"""Progress reports, and searches and drawings of graphs."""

from . import graph
from .graph import *
