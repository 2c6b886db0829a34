"""Steps that prepare images, for the `transforms` of a `StreamDef`."""

import os
from typing import Any

__all__ = ["color", "crop", "mean", "scale"]

Ratio = float | tuple[float, float]


def crop(
    crop_type: str = "center",
    crop_size: int | tuple[int, int] = 0,
    side_ratio: Ratio = 0.0,
    area_ratio: Ratio = 0.0,
    aspect_ratio: Ratio = 1.0,
    jitter_type: str = "none",
) -> dict[str, Any]:
    """Cuts out a rectangle.

    `crop_type` is `center`; `randomside` or `randomarea`, which also mirror half of the images; or `multiview10`, for
    the corners and the centre, then the same mirrored. The rectangle is `crop_size` pixels (width, height), or else a
    square with `side_ratio` of the shorter side or `area_ratio` of the area, stretched to `aspect_ratio`. With
    `jitter_type="uniratio"` each ratio is drawn from its (low, high) range; with `none` it is the low end.
    """
    return {
        "type": "Crop",
        "cropType": crop_type,
        "cropSize": crop_size,
        "sideRatio": side_ratio,
        "areaRatio": area_ratio,
        "aspectRatio": aspect_ratio,
        "jitterType": jitter_type,
    }


def scale(
    width: int,
    height: int,
    channels: int,
    interpolations: str = "linear",
    scale_mode: str = "fill",
    pad_value: int = -1,
) -> dict[str, Any]:
    """Resizes with `nearest`, `linear`, `cubic` or `lanczos` interpolation, to 3 channels or to 1 of gray.

    `scale_mode` is `fill` to stretch, `crop` to cut off what sticks out, or `pad` to centre the image amid `pad_value`,
    where -1 repeats its edge.
    """
    return {
        "type": "Scale",
        "width": width,
        "height": height,
        "channels": channels,
        "interpolations": interpolations,
        "scaleMode": scale_mode,
        "padValue": pad_value,
    }


def mean(filename: str | os.PathLike[str]) -> dict[str, Any]:
    """Subtracts the mean image that an XML file of OpenCV holds."""
    return {"type": "Mean", "meanFile": os.fspath(filename)}


def color(
    brightness_radius: float = 0.0, contrast_radius: float = 0.0, saturation_radius: float = 0.0
) -> dict[str, Any]:
    """Changes colours at random, each by an `x` drawn from minus to plus its radius, which is at most 1.

    Brightness adds `x` times the image's mean value. Contrast and saturation are multiplied by `1 + x`.
    """
    return {
        "type": "Color",
        "brightnessRadius": brightness_radius,
        "contrastRadius": contrast_radius,
        "saturationRadius": saturation_radius,
    }
