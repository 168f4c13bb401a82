"""Converts the colours and textures of scene files to navol's conventions.

In navol, colours are sRGB bytes, the texture coordinate v runs upwards, and textures repeat.
"""

import io
import math
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from navol.arrays import Array, Floats

Wrap = Literal["repeat", "mirror", "clamp"]
GREY = np.full(3, 102, np.uint8)
"""The colour of a surface for which the file gives none."""
WHITE = np.full(3, 255, np.uint8)
LARGEST_SIDE = 2048
_IMAGE_ERRORS = (OSError, ValueError, IndexError, SyntaxError, NotImplementedError, Image.DecompressionBombError)
_LINEAR_STEPS = 1 << 16
_OVERHANG = 0.01
"""How far coordinates may pass a texture's edge and still count as within it."""


def colour_bytes(colours: ArrayLike) -> Array:
    """Convert sRGB values from 0 to 1 to bytes."""
    return (255 * np.nan_to_num(colours).clip(0, 1)).round().astype(np.uint8)


def linear_to_bytes(colours: ArrayLike) -> Array:
    """Convert linear values from 0 to 1 to sRGB bytes, by the sRGB transfer function."""
    steps = np.rint(np.nan_to_num(colours).clip(0, 1) * float(_LINEAR_STEPS - 1)).astype(np.uint16)
    return _transfer_table()[steps]


@cache
def _transfer_table() -> Array:
    linear = np.linspace(0, 1, _LINEAR_STEPS)
    return colour_bytes(np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))


def transform_uv(uv: Floats, scale: ArrayLike, angle: float, offset: ArrayLike) -> Floats:
    """Coordinates (..., 2) scaled, then turned by radians from u towards v, then moved."""
    cos, sin = math.cos(angle), math.sin(angle)
    return (uv * np.asarray(scale)) @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(offset)


def is_picture(picture: bytes) -> bool:
    """Whether an image file is of a known kind and its checksums hold. It is not decoded."""
    try:
        with Image.open(io.BytesIO(picture)) as image:
            image.verify()
    except _IMAGE_ERRORS:
        return False
    return True


def decode(picture: bytes, side: int) -> Array | None:
    """Decode an image file to RGB bytes (H, W, 3), at most `side` pixels each way. Returns None if it is damaged."""
    try:
        with Image.open(io.BytesIO(picture)) as image:
            image.thumbnail((side, side))
            return np.asarray(image.convert("RGB"))
    except _IMAGE_ERRORS:
        return None


def as_repeating(uv: Floats, picture: bytes, wraps: tuple[Wrap, Wrap]) -> tuple[Floats, bytes]:
    """Emulate the wrap modes `wraps`, for u and v, with a texture that only repeats.

    Returns new coordinates (..., 2) and a new picture that give the same appearance.
    """
    if wraps == ("repeat", "repeat") or not uv.size:
        return uv, picture
    spans = tuple(_span(uv[..., axis], wrap) for axis, wrap in enumerate(wraps))
    if spans == ((0, 1), (0, 1)):
        return uv, picture
    low, high = np.transpose(spans)
    return (uv - low) / (high - low), _unrolled(picture, wraps, spans)


def _span(values: Floats, wrap: Wrap) -> tuple[int, int]:
    """Return the range of one texture coordinate that the repeating picture must cover."""
    overhang = float(np.abs(np.nan_to_num(values, posinf=0, neginf=0) - 0.5).max()) - 0.5
    if wrap == "repeat" or overhang <= _OVERHANG:
        return 0, 1
    if wrap == "mirror":
        return 0, 2
    margin = 2 ** min(max(math.ceil(math.log2(overhang)), 0), 10)  # Few sizes, so that surfaces share their pictures.
    return -margin, 1 + margin


@lru_cache(4)
def _unrolled(picture: bytes, wraps: tuple[Wrap, Wrap], spans: tuple[tuple[int, int], ...]) -> bytes:
    if (texels := decode(picture, LARGEST_SIDE)) is None:
        return picture
    picks = []
    for size, wrap, (low, high) in zip(texels.shape[1::-1], wraps, spans, strict=True):
        count = min(size * (high - low), LARGEST_SIDE)
        places = low + (np.arange(count) + 0.5) / count * (high - low)
        places = 1 - np.abs(1 - places) if wrap == "mirror" else places
        picks.append((places * size).clip(0, size - 1).astype(int))
    columns, rows = picks
    file = io.BytesIO()
    Image.fromarray(texels[::-1][rows[::-1]][:, columns]).save(file, "PNG", compress_level=1)
    return file.getvalue()
