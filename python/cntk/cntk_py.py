"""The names of CNTK's native module that scripts use."""

from ._cinetik import NDArrayView, Value, allow_renaming_functions, reset_random_seed, set_fixed_random_seed

__all__ = ["NDArrayView", "Value", "allow_renaming_functions", "reset_random_seed", "set_fixed_random_seed"]
