"""Training: by the minibatch, or as a whole session."""

from . import trainer
from .trainer import *
from .training_session import *
