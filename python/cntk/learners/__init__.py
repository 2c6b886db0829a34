"""Learners, which turn gradients into changes of parameters, and their schedules."""

from .learner import *
from .rules import *
from .schedules import *
