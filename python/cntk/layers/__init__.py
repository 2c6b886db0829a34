"""Ready-made parts of models, which own their parameters.

A layer is a `Function` of placeholders. It infers the sizes of its inputs when it is first applied, and every
application shares its parameters. `default_options` sets the arguments whose default is a `default_override_or`.
"""

# Scripts count on `from cntk.layers import *` for the names of other modules too.
from ..axis import Axis
from ..default_options import default_options, default_override_or, get_default_override, is_default_override
from ..initializer import glorot_uniform
from ..ops import (
    alias,
    batch_normalization,
    combine,
    convolution,
    convolution_transpose,
    dropout,
    placeholder,
    pooling,
    reconcile_dynamic_axes,
    reduce_mean,
    reshape,
    sigmoid,
    slice,
    softplus,
    splice,
    sqrt,
    tanh,
    times,
    unpooling,
)
from ..ops.functions import BlockFunction, Function
from ..variables import Constant, Parameter, Record, Variable
from . import blocks, higher_order_layers, layers, models, sequence, typing
from .blocks import *
from .blocks import InferredDimension
from .higher_order_layers import *
from .layers import *
from .models import AttentionModel, attention
from .sequence import Delay, Fold, PastValueWindow, Recurrence, RecurrenceFrom, UnfoldFrom
from .typing import *
