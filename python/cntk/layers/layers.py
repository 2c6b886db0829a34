"""Layers that treat each sample by itself: products, convolutions, poolings and normalisations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..default_options import default_override_or, get_default_override, is_default_override
from ..initializer import SentinelValueForAutoSelectRandomSeed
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
    Number,
    Shape,
    build,
    dtype,
    identity,
    overridable,
    traced,
    traced_or_none,
)
from ._convolutions import (
    Convolution,
    Convolution1D,
    Convolution2D,
    Convolution3D,
    ConvolutionTranspose,
    ConvolutionTranspose1D,
    ConvolutionTranspose2D,
    ConvolutionTranspose3D,
    SequentialConvolution,
)

__all__ = [
    "Activation",
    "AveragePooling",
    "BatchNormalization",
    "Convolution",
    "Convolution1D",
    "Convolution2D",
    "Convolution3D",
    "ConvolutionTranspose",
    "ConvolutionTranspose1D",
    "ConvolutionTranspose2D",
    "ConvolutionTranspose3D",
    "Dense",
    "Dropout",
    "Embedding",
    "GlobalAveragePooling",
    "GlobalMaxPooling",
    "Label",
    "LayerNormalization",
    "MaxPooling",
    "MaxUnpooling",
    "PoolingType_Average",
    "PoolingType_Max",
    "SentinelValueForAutoSelectRandomSeed",
    "SequentialConvolution",
]

PoolingType_Max = 0
PoolingType_Average = 1


@overridable
def Dense(
    shape: Shape,
    activation: Applied = IDENTITY,
    init: Init = GLOROT,
    input_rank: int | None = None,
    map_rank: int | None = None,
    bias: Flag = YES,
    init_bias: Init = ZERO,
    name: str = "",
) -> Function:
    """`activation(x @ W + b)`, with outputs of this `shape`.

    The product sums over all axes of `x`, or over the last `input_rank`, or over all but the first `map_rank`.
    """
    activation = traced_or_none(activation)
    return build("Dense", **locals(), data_type=dtype())


def Embedding(
    shape: Shape | None = None, init: Init = GLOROT, weights: ArrayLike | None = None, name: str = ""
) -> Function:
    """`x @ E`: for a one-hot `x`, a row of the table `E`. The table is learned, unless it is given as `weights`."""
    if weights is None:
        if shape is None:
            raise ValueError("Embedding needs the shape of a row, or weights")
        return build(
            "Embedding", shape=shape, init=get_default_override(Embedding, init=init), data_type=dtype(), name=name
        )
    if shape is not None or not is_default_override(init):
        raise ValueError("Embedding: weights tell the shape and the values, so they cannot go with shape or init")
    return build("Embedding", shape=np.shape(weights)[1:], init=weights, frozen=True, data_type=dtype(), name=name)


@overridable
def MaxPooling(filter_shape: Shape, strides: Shape = 1, pad: Flags = NO, name: str = "") -> Function:
    """The maximum of each window of `filter_shape`, which spans the last axes of the input."""
    return build("MaxPooling", window=filter_shape, strides=strides, pad=pad, name=name)


@overridable
def AveragePooling(filter_shape: Shape, strides: Shape = 1, pad: Flags = NO, name: str = "") -> Function:
    """The mean of each window of `filter_shape`, which spans the last axes of the input. Padding does not count."""
    return build("AveragePooling", window=filter_shape, strides=strides, pad=pad, name=name)


def GlobalMaxPooling(name: str = "") -> Function:
    """The maximum of each channel. The other axes stay, with size 1."""
    return build("GlobalMaxPooling", name=name)


def GlobalAveragePooling(name: str = "") -> Function:
    """The mean of each channel. The other axes stay, with size 1."""
    return build("GlobalAveragePooling", name=name)


def MaxUnpooling(filter_shape: Shape, strides: Shape = 1, pad: Flags = False, name: str = "") -> Function:
    """`(x, y) ->` zeros of the shape of `y`, with each element of `x` where `MaxPooling` of `y` finds that maximum."""
    return build("MaxUnpooling", window=filter_shape, strides=strides, pad=pad, name=name)


def Dropout(
    dropout_rate: float | None = None,
    keep_prob: float | None = None,
    seed: int = SentinelValueForAutoSelectRandomSeed,
    name: str = "",
) -> Function:
    """In training, zeroes each element with probability `dropout_rate` and scales the others up to keep the mean."""
    if (dropout_rate is None) == (keep_prob is None):
        raise ValueError("Dropout needs dropout_rate or keep_prob, but not both")
    rate = dropout_rate if keep_prob is None else 1 - keep_prob
    return build("Dropout", rate=rate, seed=None if seed == SentinelValueForAutoSelectRandomSeed else seed, name=name)


@overridable
def Activation(activation: Applied = IDENTITY, name: str = "") -> Function:
    """Applies `activation` as a layer of its own."""
    return build("Activation", activation=traced(activation or identity), name=name)


@overridable
def BatchNormalization(
    map_rank: Any = default_override_or(None),
    init_scale: Init = 1,
    normalization_time_constant: Number = default_override_or(5000),
    blend_time_constant: float = 0,
    epsilon: Number = default_override_or(1e-5),
    use_cntk_engine: Flag = NO,
    disable_regularization: Flag = NO,
    name: str = "",
) -> Function:
    """Gives each feature mean 0 and variance 1 over the minibatch, and then a learned `scale` and `bias`.

    `map_rank=1` pools the statistics over all axes but the first, as for the channels of a convolution. Outside
    training the layer uses running statistics, which forget all but `1 / e` in `normalization_time_constant` samples.
    There is one engine, so `use_cntk_engine` has no effect.
    """
    if map_rank not in (None, 1):
        raise NotImplementedError(f"BatchNormalization: map_rank is 1 or None, not {map_rank}")
    return build(
        "BatchNormalization",
        spatial=map_rank == 1,
        init_scale=init_scale,
        normalization_time_constant=normalization_time_constant,
        blend_time_constant=blend_time_constant,
        epsilon=epsilon,
        disable_regularization=disable_regularization,
        data_type=np.float32 if dtype() == np.float16 else dtype(),
        name=name,
    )


@overridable
def LayerNormalization(
    initial_scale: Init = 1, initial_bias: Init = 0, epsilon: Number = default_override_or(1e-5), name: str = ""
) -> Function:
    """`(x - mean) / (deviation + epsilon) * scale + bias`, with the mean and standard deviation of each sample."""
    return build(
        "LayerNormalization",
        init_scale=initial_scale,
        init_bias=initial_bias,
        epsilon=epsilon,
        data_type=dtype(),
        name=name,
    )


def Label(name: str) -> Function:
    """Passes its argument on under `name`, by which `model.name` then finds it."""
    return build("Label", name=name)
