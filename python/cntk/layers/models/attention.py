"""Additive attention (Bahdanau, Cho and Bengio, 2015)."""

from ...axis import Axis
from ...ops.functions import Function
from .._build import GLOROT, NO, YES, Flag, Init, build, dtype, overridable


@overridable
def AttentionModel(
    attention_dim: int,
    attention_span: int | None = None,
    attention_axis: int | Axis | None = None,
    init: Init = GLOROT,
    go_backwards: Flag = NO,
    enable_self_stabilization: Flag = YES,
    name: str = "",
) -> Function:
    """`(encoder states, decoder state) -> context`: the mean of the encoder's states, weighted by how well each fits.

    The weights are the node `attention_weights`. With `attention_span` and `attention_axis` the layer sees only a
    `PastValueWindow` of the states, and the context keeps that axis.
    """
    window = {"span": attention_span, "axis": attention_axis, "go_backwards": go_backwards}
    options = {"init": init, "self_stabilization": enable_self_stabilization, "data_type": dtype(), "name": name}
    return build("AttentionModel", size=attention_dim, **window, **options)
