"""Sorts the pixels of a depth frame by their height, and tells surfaces from false and blended pixels.

The kernels take a frame with a border of `BORDER` unknown pixels, so that they can look at any pixel's neighbours.
"""

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.types import TOO_CLOSE

BORDER = 3
MISSING, CLOSE, BELOW, FLOOR, IN_THE_WAY, ABOVE = range(6)
"""A pixel has no depth; is too close to measure; or lies under the floor, on it, at the robot's height or over it."""


@kernel
def sort_pixels(
    depth: Floats, rises: tuple[Floats, Floats], eye_z: float, band: tuple[float, float], slack: float
) -> tuple[Floats, Array]:
    """Returns the frame (H, W) and each pixel's kind, with a border, and transposed so that columns are contiguous.

    The ray of a pixel rises by the sum of its column's and its row's `rises`, give or take `slack`.
    """
    (height, width), (by_column, by_row), (step, top) = depth.shape, rises, band
    frame = np.zeros((width + 2 * BORDER, height + 2 * BORDER), np.float32)
    kinds = np.zeros(frame.shape, np.uint8)
    for column in range(width):
        for row in range(height):
            distance = depth[row, column]
            z, least = eye_z + distance * (by_column[column] + by_row[row]), step + slack * distance
            kind = ABOVE if z > top else IN_THE_WAY if z >= least else FLOOR if z > -least else BELOW
            place = np.uint32(column + BORDER), np.uint32(row + BORDER)
            frame[place], kinds[place] = distance, kind if distance > TOO_CLOSE else CLOSE if distance > 0 else MISSING
    return frame, kinds


@kernel
def tolerance(distance: float) -> float:
    """Metres by which the depths of neighbouring pixels on one surface may differ."""
    return 0.03 + distance * (0.01 + 0.014 * distance)


@kernel
def continues(here: float, line: tuple[float, float, float], near: float) -> bool:
    """Whether a reading and the three in a `line` beside it lie on one plane, whose inverse depth changes evenly."""
    first, second, third = line
    if min(first, second, third) <= TOO_CLOSE:
        return False
    return max(abs(2 / (1 / here + 1 / second) - first), abs(2 / (1 / first + 1 / third) - second)) < 0.6 * near


@kernel
def _is_behind(here: float, line: tuple[float, float, float], near: float) -> bool:
    return (0 < line[0] < here - near or 0 < line[1] < here - 1.5 * near) and not continues(here, line, near)


@kernel
def is_solid(frame: Floats, kinds: Array, i: int, j: int) -> bool:
    """Whether a pixel shows a surface, and is neither a false one nor a blend of the two sides of an edge.

    A false pixel has no neighbour like it. A blend lies just behind something nearer, other than the floor below it.
    """
    here = frame[i, j]
    near = tolerance(here)
    below = here if kinds[i, j + 1] == FLOOR else frame[i, j + 1]
    further_below = here if kinds[i, j + 1] == FLOOR or kinds[i, j + 2] == FLOOR else frame[i, j + 2]
    if (
        _is_behind(here, (frame[i - 1, j], frame[i - 2, j], frame[i - 3, j]), near)
        or _is_behind(here, (frame[i + 1, j], frame[i + 2, j], frame[i + 3, j]), near)
        or _is_behind(here, (frame[i, j - 1], frame[i, j - 2], frame[i, j - 3]), near)
        or _is_behind(here, (below, further_below, frame[i, j + 3]), near)
    ):
        return False
    alike = 0
    for a in range(i - 1, i + 2):
        for b in range(j - 1, j + 2):
            alike += abs(frame[np.uint32(a), np.uint32(b)] - here) < near
    return alike > 1


@kernel
def is_upright(frame: Floats, i: int, j: int) -> bool:
    """Whether a pixel is the middle one of five at one depth. That tells a very oblique wall from a blend."""
    here, furthest = frame[i, j], 0.0
    for b in range(j - 2, j + 3):
        furthest = max(furthest, abs(frame[i, b] - here))
    return furthest < 0.7 * tolerance(here)
