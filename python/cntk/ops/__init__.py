"""The ops from which graphs are built. Most are entries of Rust's op table, which `cntk._table` binds."""

from .. import _cinetik
from .._cinetik import as_block, as_composite
from .._table import static as _static
from .._table.static import *
from . import functions, sequence
from ._associative import associative_multi_arg
from ._batch_norm import warning_of_no_count as _warning_of_no_count
from ._leaves import *
from .functions import BlockFunction, CloneMethod, Function, ModelFormat, combine, load_model

MAX_POOLING = PoolingType_Max = 0
AVG_POOLING = PoolingType_Average = 1
MAX_UNPOOLING = 0
CONSTANT_PAD, REFLECT_PAD, SYMMETRIC_PAD = 0, 1, 2
TIMES_NO_INFERRED_INPUT_RANK = -1
TIMES_REDUCE_SEQUENCE_AXIS_WITHOUT_INFERRED_INPUT_RANK = -2
INFINITELY_REPEAT = 2**64 - 1
SentinelValueForAutoSelectRandomSeed: int = _cinetik.AUTOMATIC_SEED

globals().update(
    (name, associative_multi_arg(op))
    for name, op in vars(_static).items()
    if name in {"element_max", "element_min", "element_times", "log_add_exp", "plus"}
)
globals().update(batch_normalization=_warning_of_no_count(_static.batch_normalization))
