"""The names of CNTK's native module that scripts use."""

import os
from typing import Any

from . import _cinetik
from ._cinetik import (
    NDArrayView,
    Value,
    allow_renaming_functions,
    get_max_num_cpu_threads,
    reset_random_seed,
    set_fixed_random_seed,
    set_max_num_cpu_threads,
)

__all__ = [
    "Dictionary",
    "NDArrayView",
    "Value",
    "allow_renaming_functions",
    "get_max_num_cpu_threads",
    "reset_random_seed",
    "set_fixed_random_seed",
    "set_max_num_cpu_threads",
]


class Dictionary(dict[str, Any]):
    """What a model or checkpoint file holds: numbers, strings, shapes, axes, arrays, lists and more dictionaries."""

    @staticmethod
    def load(filename: str | os.PathLike[str]) -> "Dictionary":
        return Dictionary(_cinetik.load_dictionary(filename))

    def save(self, filename: str | os.PathLike[str]) -> None:
        _cinetik.save_dictionary(self, filename)
