"""The names of CNTK's native module that scripts use."""

from ._cinetik import (
    Dictionary,
    NDArrayView,
    Value,
    allow_renaming_functions,
    get_max_num_cpu_threads,
    reset_random_seed,
    set_cpu_instructions,
    set_fixed_random_seed,
    set_max_num_cpu_threads,
)
from .logging.writer import ProgressWriter

__all__ = [
    "Dictionary",
    "NDArrayView",
    "ProgressWriter",
    "Value",
    "allow_renaming_functions",
    "get_max_num_cpu_threads",
    "reset_random_seed",
    "set_cpu_instructions",
    "set_fixed_random_seed",
    "set_max_num_cpu_threads",
]
