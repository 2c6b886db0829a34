"""Training: by the minibatch, or as a whole session."""

from . import distributed, trainer
from .distributed import *
from .trainer import *
from .training_session import *
