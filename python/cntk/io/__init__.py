"""Readers: minibatches from files, memory and your own code."""

from . import transforms
from .deserializers import *
from .sources import *
from .tools import *
