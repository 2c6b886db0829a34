"""Recipes for the first value of a parameter: `parameter(shape, init=he_normal())`.

Those that depend on the shape take `output_rank`, the number of axes that are outputs (the last ones before the
filter's or, if negative, the first ones), and `filter_rank`, the number of last axes that are a convolution's filter.
Layers fill in both. Without a `seed`, each parameter takes the next of a series that `reset_random_seed` restarts.
"""

from ._cinetik import Initializer

__all__ = [
    "DefaultParamInitScale",
    "SentinelValueForAutoSelectRandomSeed",
    "SentinelValueForInferParamInitRank",
    "bilinear",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "initializer_with_rank",
    "normal",
    "truncated_normal",
    "uniform",
    "xavier",
]

DefaultParamInitScale = 1
SentinelValueForAutoSelectRandomSeed = 2**64 - 3
SentinelValueForInferParamInitRank = _INFER = 2**31 - 1


def _random(distribution: str, scale: float, output_rank: int, filter_rank: int, seed: int | None) -> Initializer:
    chosen = None if seed == SentinelValueForAutoSelectRandomSeed else seed
    return initializer_with_rank(Initializer.random(distribution, scale, chosen), output_rank, filter_rank)


def uniform(scale: float, seed: int | None = None) -> Initializer:
    """Uniform between `-scale` and `scale`."""
    return _random("Uniform", scale, _INFER, _INFER, seed)


def truncated_normal(stdev: float, seed: int | None = None) -> Initializer:
    """Normal with standard deviation `stdev`, less the draws beyond twice as much."""
    return _random("TruncatedNormal", stdev, _INFER, _INFER, seed)


def normal(scale: float, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None) -> Initializer:
    """Normal with standard deviation `scale`."""
    return _random("Normal", scale, output_rank, filter_rank, seed)


def xavier(
    scale: float = 1, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None
) -> Initializer:
    """Uniform with variance `1 / fan_in`, times `scale`."""
    return _random("Xavier", scale, output_rank, filter_rank, seed)


def glorot_uniform(
    scale: float = 1, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None
) -> Initializer:
    """Uniform with variance `2 / (fan_in + fan_out)`, times `scale`."""
    return _random("GlorotUniform", scale, output_rank, filter_rank, seed)


def glorot_normal(
    scale: float = 1, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None
) -> Initializer:
    """Normal with variance `2 / (fan_in + fan_out)`, times `scale`."""
    return _random("GlorotNormal", scale, output_rank, filter_rank, seed)


def he_uniform(
    scale: float = 1, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None
) -> Initializer:
    """Uniform with variance `2 / fan_in`, times `scale`."""
    return _random("HeUniform", scale, output_rank, filter_rank, seed)


def he_normal(
    scale: float = 1, output_rank: int = _INFER, filter_rank: int = _INFER, seed: int | None = None
) -> Initializer:
    """Normal with variance `2 / fan_in`, times `scale`."""
    return _random("HeNormal", scale, output_rank, filter_rank, seed)


def bilinear(kernel_width: int, kernel_height: int) -> Initializer:
    """The kernel with which a transposed convolution upsamples each channel by bilinear interpolation."""
    return Initializer.bilinear(kernel_width, kernel_height)


def initializer_with_rank(
    initializer: Initializer, output_rank: int | None = None, filter_rank: int | None = None
) -> Initializer:
    """`initializer` with those of its ranks set that it left open."""
    return initializer.with_ranks(*(None if rank == _INFER else rank for rank in (output_rank, filter_rank)))
