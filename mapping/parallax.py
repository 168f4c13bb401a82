"""An earlier `ground_view`, moved by odometry so that its floor lies on the present floor.

What is printed on the floor then matches, and whatever stands or hangs above it does not. That tells a bed's edge from
the foot of a wall further off, which one frame often cannot.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import relative_poses
from navol.mapping.ground_view import DEPTH, EARLIER, NEARNESS, OUTSIDE, ROWS, WIDTH, GroundView, row_of
from navol.mapping.keyframes import Keyframes


class Parallax:
    def __init__(self, count: int) -> None:
        self._greys = np.zeros((count, ROWS, WIDTH), np.uint8)
        self._keyframes = Keyframes(count, apart=(0.08, 0.25), furthest=(0.6, math.inf))

    def add_to(self, view: GroundView, poses: Floats, slots: Array, anew: Bools) -> tuple[Floats, Array]:
        """Fill the view's channel `EARLIER` for cameras at `poses` (N, 3).

        Returns how far (N,) each has advanced since its earlier view, and the slots that have left the place of that.
        """
        earlier, usable, renewed = self._keyframes.pair(poses, slots, anew)
        motions, advances = relative_poses(earlier, poses), np.zeros(len(poses))
        _align(usable, self._greys, motions, view.slopes, NEARNESS, view.pixels)
        _keep(renewed, view.pixels, self._greys)
        advances[usable] = motions[usable, 0]
        return advances, renewed


@kernel
def _keep(slots: Array, pixels: Array, greys: Array) -> None:
    """0 marks where the frame does not reach."""
    for n in slots:
        for row in range(ROWS):
            for column in range(WIDTH):
                total = pixels[n, row, column, 0] + pixels[n, row, column, 1] + pixels[n, row, column, 2]
                greys[n, row, column] = max(total / 3 + 0.5, 1.0) * (pixels[n, row, column, DEPTH] != OUTSIDE)


@kernel
def _align(slots: Array, greys: Array, motions: Floats, slopes: Floats, nearness: Floats, pixels: Array) -> None:
    for n in slots:
        cos, sin, step = math.cos(motions[n, 2]), math.sin(motions[n, 2]), (slopes[n, 0] - slopes[n, 1]) / 2
        for row in range(ROWS):
            for column in range(WIDTH):
                slope = slopes[n, 0] + step * (0.5 - column)
                ahead = cos - sin * slope + nearness[row] * motions[n, 0]
                aside = sin + cos * slope + nearness[row] * motions[n, 1]
                x, y = (slopes[n, 0] - aside / ahead) / step + 0.5, row_of(nearness[row] / ahead)
                if (
                    not (ahead > 0 and 0 <= x < WIDTH - 1 and 0 <= y < ROWS - 1)
                    or pixels[n, row, column, DEPTH] == OUTSIDE
                ):
                    continue
                j, i = np.uint32(x), np.uint32(y)
                one, two, three, four = greys[n, i, j], greys[n, i, j + 1], greys[n, i + 1, j], greys[n, i + 1, j + 1]
                if min(one, two, three, four):
                    a, b = x - j, y - i
                    pixels[n, row, column, EARLIER] = (
                        (one * (1 - a) + two * a) * (1 - b) + (three * (1 - a) + four * a) * b + 0.5
                    )
