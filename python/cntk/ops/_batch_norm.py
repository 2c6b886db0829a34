"""CNTK's warning about a batch normalisation that is given no count."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any


def warning_of_no_count(op: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(op)

    @functools.wraps(op)
    def batch_normalization(*args: Any, **kwargs: Any) -> Any:
        if signature.bind(*args, **kwargs).arguments.get("running_count") is None:
            warnings.warn("batch_normalization: without `running_count` it makes a count of its own", stacklevel=2)
        return op(*args, **kwargs)

    return batch_normalization
