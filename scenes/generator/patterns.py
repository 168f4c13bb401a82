"""Random textures that repeat: planks, tiles, bricks, carpets, stone and printed matter."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from navol.arrays import Array, Floats

_SIDE = 64
_ACROSS = np.arange(_SIDE) / _SIDE

Pattern = Callable[[np.random.Generator], Floats]
"""Gives brightness around 1, of the shape (_SIDE, _SIDE, 1 or 3)."""


def random_texture(rng: np.random.Generator) -> Array:
    """RGB bytes (H, W, 3), light enough to be tinted."""
    picture = _PATTERNS[rng.integers(len(_PATTERNS))](rng)
    picture = picture * (1 + rng.uniform(0, 0.06) * _noise(rng, rng.uniform(0.4, 3)))
    picture = picture / max(float(np.percentile(picture, 98)), 1e-3)
    return np.broadcast_to(255 * picture.clip(0, 1), (_SIDE, _SIDE, 3)).astype(np.uint8, order="C")


def _noise(rng: np.random.Generator, blur: float | tuple[float, float]) -> Floats:
    smooth = ndimage.gaussian_filter(rng.normal(size=(_SIDE, _SIDE)), blur, mode="wrap")
    return ((smooth - smooth.mean()) / smooth.std())[..., None]


def _tones(rng: np.random.Generator, count: int, contrast: float) -> Floats:
    """(count, 3) shades, which now and then differ in hue too."""
    hues = rng.normal(size=(count, 3)) * rng.choice((0, 0.15, 0.8))
    return np.exp(contrast * (rng.normal(size=(count, 1)) + hues))


def _courses(rng: np.random.Generator, rows: int, columns: int, shifts: Floats, contrast: float) -> Floats:
    """Rows of blocks with seams between them. Each row is shifted by a share of a block."""
    row, down = np.divmod(_ACROSS * rows, 1)
    column, along = np.divmod(_ACROSS * columns + shifts[row.astype(int), None], 1)
    seams = (down[:, None] < rows / _SIDE) | (along < columns / _SIDE)
    blocks = _tones(rng, rows * columns, contrast)[(row[:, None] * columns + column % columns).astype(int)]
    return np.where(seams[..., None], rng.uniform(0.3, 1.4), blocks)


def _planks(rng: np.random.Generator) -> Floats:
    rows, grain = int(rng.integers(4, 12)), 1 + rng.uniform(0.02, 0.15) * _noise(rng, (0.6, 10))
    return grain * _courses(rng, rows, 1, rng.random(rows), rng.uniform(0.02, 0.25))


def _tiles(rng: np.random.Generator) -> Floats:
    count = int(rng.integers(1, 7))
    return _courses(rng, count, count, np.zeros(count), rng.choice((0, 0.05, 0.3)))


def _bricks(rng: np.random.Generator) -> Floats:
    return _courses(rng, 8, int(rng.integers(2, 5)), np.arange(8) % 2 / 2, rng.uniform(0, 0.25))


def _checks(rng: np.random.Generator) -> Floats:
    """Squares, or stripes."""
    rows, columns = 2 * rng.integers(0, 5), 2 * rng.integers(1, 5)
    parity = ((_ACROSS[:, None] * rows).astype(int) + (_ACROSS * columns).astype(int)) % 2
    return _tones(rng, 2, rng.uniform(0.05, 0.7))[parity]


def _stone(rng: np.random.Generator) -> Floats:
    """Or plaster, concrete and carpet: noise at several scales."""
    return np.exp(rng.uniform(0.01, 0.2) * sum(rng.random() * _noise(rng, blur) for blur in (0.5, 2, 6)))


def _ornament(rng: np.random.Generator) -> Floats:
    """Symmetric figures, as on a rug or wallpaper."""
    field = _noise(rng, rng.uniform(1.5, 5))[..., 0]
    field = field + field[::-1] + field[:, ::-1] + field[::-1, ::-1]
    return _tones(rng, 4, rng.uniform(0.1, 0.6))[np.digitize(field, (-1.5, 0, 1.5))]


def _print(rng: np.random.Generator) -> Floats:
    """Overlapping rectangles, which stand for books, goods, drawers and posters."""
    picture, tallness = np.ones((_SIDE, _SIDE, 3)), rng.uniform(0.5, 3)
    for tone in _tones(rng, int(rng.integers(4, 50)), rng.uniform(0.2, 0.8)):
        (top, left), (height, width) = rng.integers(_SIDE, size=2), 2 + rng.exponential(7, 2) * (tallness, 1 / tallness)
        picture[top : top + int(height), left : left + int(width)] = tone
    return picture


_PATTERNS: tuple[Pattern, ...] = (_planks, _planks, _tiles, _tiles, _bricks, _checks, _stone, _stone, _ornament, _print)
