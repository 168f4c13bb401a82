"""A camera's frame as a level camera would show it, with each row at a fixed distance along the floor.

The perception network reads this view, so it need not learn mounts and lenses. A higher camera only makes things look
lower, and a wider lens makes them look narrower.
"""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.robot.camera import HEIGHT, PITCH, ROLL, rotation

WIDTH, ROWS = 96, 40
FRAME_SIZE = 112, 48
"""The width and height of a colour frame that has about as much detail as the view."""
_MIDDLE, _SCALE, _SPAN = 0.55, 0.6, 1.7
NEARNESS = _MIDDLE + _SCALE * np.sinh(np.linspace(-_SPAN, _SPAN, ROWS))
"""For each row, 1 over the metres ahead at which it shows the floor. It is negative above the horizon."""
CHANNELS, DEPTH, EARLIER = 5, 3, 4
"""After red, green and blue come depth and the grey of an earlier view (parallax.py). Both are 0 where unknown."""
OUTSIDE = 255
"""In the depth channel, where the frame does not reach."""
DEPTH_STEPS = 100
"""The depth channel holds this over the depth in metres."""
_WIDEST = math.tan(math.radians(55))

SECTORS = WIDTH // 2
"""The network answers for this many directions, from left to right."""
DISTANCES = np.geomspace(0.25, 5.0, 47)
"""Metres ahead of the camera at which it may put the nearest obstacle. The last stands for all that is further."""


class GroundView(NamedTuple):
    pixels: Array
    """(N, ROWS, WIDTH, CHANNELS) bytes."""
    slopes: Floats
    """(N, SECTORS) metres to the left for each metre ahead, along the middle of each sector."""
    nearest: Floats
    """(N,) metres ahead from which the frame shows the floor."""


def ground_view(rgb: Array, depth: Floats | None, lenses: Floats, eyes: Floats, slots: Array) -> GroundView:
    """For the robots in `slots`. The frames show the same view, and `lenses` (N, 4) are those of a frame of 1 x 1."""
    count, height, width, _ = rgb.shape
    across, down = max(width // FRAME_SIZE[0], 1), max(height // FRAME_SIZE[1], 1)
    rgb = np.require(rgb, requirements=("C", "W"))  # Numba would compile again for a frame that is read-only.
    small = _shrunk(rgb, across, down) if across * down > 1 else rgb
    fx, fy, cx, cy = lenses.T
    left, right = np.minimum(cx / fx, _WIDEST), np.maximum((cx - 1) / fx, -_WIDEST)
    slopes = left[:, None] + (right - left)[:, None] * (np.arange(WIDTH) + 0.5) / WIDTH
    pixels = np.zeros((count, ROWS, WIDTH, CHANNELS), np.uint8)
    pixels[..., DEPTH] = OUTSIDE
    depth = np.zeros((count, 1, 1), np.float32) if depth is None else np.require(depth, np.float32, ("C", "W"))
    _warp(slots, small, (width / across, height / down), depth, lenses, eyes, slopes, NEARNESS, pixels)
    lowest = np.tan((eyes[:, PITCH] + np.arctan((1 - cy) / fy)).clip(0.01, 1.5))
    nearest = np.maximum(eyes[:, HEIGHT] / lowest, 1 / NEARNESS[-1])
    return GroundView(pixels, (slopes[:, ::2] + slopes[:, 1::2]) / 2, nearest)


@kernel
def row_of(nearness: float) -> float:
    """The inverse of `NEARNESS`."""
    x = (nearness - _MIDDLE) / _SCALE
    return (math.log(x + math.sqrt(x * x + 1)) / _SPAN + 1) * (ROWS - 1) / 2


@kernel
def _shrunk(frames: Array, across: int, down: int) -> Array:
    """The means of blocks of pixels, so that thin things are not missed and fine patterns do not flicker."""
    count, height, width, _ = frames.shape
    small = np.empty((count, height // down, width // across, 3), np.uint8)
    lines, sums = frames.reshape(count, height, 3 * width), np.empty(3 * width, np.uint32)
    for n in range(count):
        for row in range(small.shape[1]):
            sums[:] = 0
            for line in lines[n, row * down : (row + 1) * down]:
                for k in range(len(sums)):
                    sums[k] += line[k]
            for column in range(small.shape[2]):
                for channel in range(3):
                    total = 0
                    for k in range(column * across, (column + 1) * across):
                        total += sums[np.uint64(3 * k + channel)]
                    small[n, row, column, channel] = total / (across * down) + 0.5
    return small


@kernel
def _warp(
    slots: Array,
    rgb: Array,
    extent: tuple[float, float],
    depth: Floats,
    lenses: Floats,
    eyes: Floats,
    slopes: Floats,
    nearness: Floats,
    pixels: Array,
) -> None:
    """`extent` is the width and height of the whole frame in pixels of `rgb`, which may lack its last few."""
    _, height, width, _ = rgb.shape
    for n in slots:
        fx, fy, cx, cy = lenses[n]
        axes = rotation(0.0, eyes[n, PITCH], eyes[n, ROLL])
        for row in range(ROWS):
            dz = -nearness[row] * eyes[n, HEIGHT]
            for column in range(WIDTH):
                dy = slopes[n, column]
                forward = axes[0, 0] + axes[1, 0] * dy + axes[2, 0] * dz
                u = cx - fx * (axes[0, 1] + axes[1, 1] * dy + axes[2, 1] * dz) / forward
                v = cy - fy * (axes[0, 2] + axes[1, 2] * dy + axes[2, 2] * dz) / forward
                if not (forward > 0 and 0 <= u < 1 and 0 <= v < 1):
                    continue
                x, y = min(max(u * extent[0] - 0.5, 0.0), width - 1.0), min(max(v * extent[1] - 0.5, 0.0), height - 1.0)
                j, i = np.uint32(x), np.uint32(y)
                right, below, a, b = np.uint32(min(j + 1, width - 1)), np.uint32(min(i + 1, height - 1)), x - j, y - i
                for k in range(3):
                    upper = rgb[n, i, j, k] * (1 - a) + rgb[n, i, right, k] * a
                    lower = rgb[n, below, j, k] * (1 - a) + rgb[n, below, right, k] * a
                    pixels[n, row, column, k] = upper * (1 - b) + lower * b + 0.5
                measured = depth[n, np.uint32(v * depth.shape[1]), np.uint32(u * depth.shape[2])]
                pixels[n, row, column, DEPTH] = (
                    min(DEPTH_STEPS * forward / measured, OUTSIDE - 1) if measured > 0 else 0
                )
