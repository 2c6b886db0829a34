"""Larger parts of models."""

from . import attention
from .attention import AttentionModel
