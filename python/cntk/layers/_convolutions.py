"""Learned filters that slide over images or along sequences."""

from typing import Any

from ..ops.functions import Function
from ._build import (
    GLOROT,
    IDENTITY,
    NO,
    YES,
    ZERO,
    Applied,
    Flag,
    Flags,
    Init,
    Shape,
    build,
    dtype,
    overridable,
    traced_or_none,
)


def _filters(
    layer: str,
    filter_shape: Shape,
    num_filters: Shape | None,
    activation: Any,
    reduction_rank: int,
    transpose_weight: bool = False,
    max_temp_mem_size_in_samples: int = 0,
    **options: Any,
) -> Function:
    """Takes CNTK's arguments by name. The compiler plans its own memory, so the limit on it has no effect."""
    if reduction_rank not in (0, 1) or transpose_weight:
        raise NotImplementedError(f"{layer}: reduction_rank must be 0 or 1, and transpose_weight must be False")
    filters = () if num_filters is None else num_filters
    given = {"activation": traced_or_none(activation), "input_channels": reduction_rank == 1, "data_type": dtype()}
    return build(layer, window=filter_shape, filters=filters, **given, **options)


def _of_rank(rank: int, layer: str, filter_shape: Shape, **options: Any) -> Function:
    window = tuple(filter_shape) if isinstance(filter_shape, list | tuple) else (filter_shape,)
    if len(window) not in (1, rank):
        raise ValueError(f"{layer}{rank}D: filter_shape is one size or {rank} sizes, not {filter_shape}")
    return _filters(layer, window * (rank // len(window)), **options)


@overridable
def Convolution(
    filter_shape: Shape,
    num_filters: Shape | None = None,
    sequential: bool = False,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    sharing: Flags = True,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    reduction_rank: int = 1,
    transpose_weight: bool = False,
    dilation: Shape = 1,
    groups: int = 1,
    max_temp_mem_size_in_samples: int = 0,
    op_name: str = "Convolution",
    name: str = "",
) -> Function:
    """`activation(convolution(W, x) + b)`. Inputs and outputs have their channels first.

    Without `num_filters` the output has no axis of channels, and with `reduction_rank=0` the input has none. `pad`,
    `strides` and `dilation` are one value or one for each axis of `filter_shape`. `sequential` lays the first of these
    axes along the sequence.
    """
    return _filters("Convolution", **locals())


@overridable
def SequentialConvolution(
    filter_shape: Shape,
    num_filters: Shape | None = None,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    sharing: Flags = True,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    reduction_rank: int = 1,
    transpose_weight: bool = False,
    dilation: Shape = 1,
    groups: int = 1,
    max_temp_mem_size_in_samples: int = 0,
    op_name: str = "Convolution",
    name: str = "",
) -> Function:
    """A `Convolution` whose filter has its first axis along the sequence. The output has a sequence axis of its own."""
    return _filters("SequentialConvolution", **locals())


@overridable
def ConvolutionTranspose(
    filter_shape: Shape,
    num_filters: Shape,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    sharing: Flags = True,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    output_shape: Shape | None = None,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    max_temp_mem_size_in_samples: int = 0,
    name: str = "",
) -> Function:
    """The adjoint of a `Convolution`: each input element adds a weighted filter to the output, so strides enlarge.

    `output_shape`, which leaves out the channels, picks among the sizes that a stride allows.
    """
    return _filters("ConvolutionTranspose", **locals())


@overridable
def Convolution1D(
    filter_shape: Shape,
    num_filters: Shape | None = None,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    name: str = "",
) -> Function:
    """A `Convolution` along one axis."""
    return _of_rank(1, "Convolution", **locals())


@overridable
def Convolution2D(
    filter_shape: Shape,
    num_filters: Shape | None = None,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    groups: int = 1,
    name: str = "",
) -> Function:
    """A `Convolution` along two axes."""
    return _of_rank(2, "Convolution", **locals())


@overridable
def Convolution3D(
    filter_shape: Shape,
    num_filters: Shape | None = None,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    groups: int = 1,
    name: str = "",
) -> Function:
    """A `Convolution` along three axes."""
    return _of_rank(3, "Convolution", **locals())


@overridable
def ConvolutionTranspose1D(
    filter_shape: Shape,
    num_filters: Shape,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    output_shape: Shape | None = None,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    name: str = "",
) -> Function:
    """A `ConvolutionTranspose` along one axis."""
    return _of_rank(1, "ConvolutionTranspose", **locals())


@overridable
def ConvolutionTranspose2D(
    filter_shape: Shape,
    num_filters: Shape,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    output_shape: Shape | None = None,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    name: str = "",
) -> Function:
    """A `ConvolutionTranspose` along two axes."""
    return _of_rank(2, "ConvolutionTranspose", **locals())


@overridable
def ConvolutionTranspose3D(
    filter_shape: Shape,
    num_filters: Shape,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    pad: Flags = NO,
    strides: Shape = 1,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    output_shape: Shape | None = None,
    reduction_rank: int = 1,
    dilation: Shape = 1,
    name: str = "",
) -> Function:
    """A `ConvolutionTranspose` along three axes."""
    return _of_rank(3, "ConvolutionTranspose", **locals())
