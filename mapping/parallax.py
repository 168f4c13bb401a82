"""An earlier `ground_view`, moved by odometry so that its floor lies on the present floor.

What is printed on the floor then matches, and whatever stands or hangs above it does not. That tells a bed's edge from
the foot of a wall further off, which one frame often cannot.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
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
        _, motions, usable, renewed, _ = self._keyframes.pair(poses, slots, anew)
        advances = np.zeros(len(poses))
        _align(usable, self._greys, motions, view.slopes, NEARNESS, view.pixels)
        _keep(renewed, view.pixels, self._greys)
        advances[usable] = motions[usable, 0]
        return advances, renewed


@kernel
def _keep(slots: Array, pixels: Array, greys: Array) -> None:
    for n in slots:
        greys[n] = grey_of(pixels[n])


@kernel
def _align(slots: Array, greys: Array, motions: Floats, slopes: Floats, nearness: Floats, pixels: Array) -> None:
    for n in slots:
        earlier = aligned(greys[n], motions[n], slopes[n], nearness)
        for row in range(ROWS):
            for column in range(WIDTH):
                pixels[n, row, column, EARLIER] = earlier[row, column] * (pixels[n, row, column, DEPTH] != OUTSIDE)


@kernel
def grey_of(pixels: Array) -> Array:
    """One view's brightness (ROWS, WIDTH), with 0 where the frame does not reach."""
    grey = np.empty((ROWS, WIDTH), np.uint8)
    for row in range(ROWS):
        for column in range(WIDTH):
            total = pixels[row, column, 0] + pixels[row, column, 1] + pixels[row, column, 2]
            grey[row, column] = max(total / 3 + 0.5, 1.0) * (pixels[row, column, DEPTH] != OUTSIDE)
    return grey


@kernel
def aligned(grey: Array, motion: Floats, slopes: Floats, nearness: Floats) -> Array:
    """How `grey` would look after the camera's `motion` (3,) if it showed only floor, with 0 where that is unknown."""
    cos, sin, step = math.cos(motion[2]), math.sin(motion[2]), (slopes[0] - slopes[1]) / 2
    moved = np.zeros((ROWS, WIDTH), np.uint8)
    for row in range(ROWS):
        for column in range(WIDTH):
            slope = slopes[0] + step * (0.5 - column)
            ahead = cos - sin * slope + nearness[row] * motion[0]
            aside = sin + cos * slope + nearness[row] * motion[1]
            x, y = (slopes[0] - aside / ahead) / step + 0.5, row_of(nearness[row] / ahead)
            if not (ahead > 0 and 0 <= x < WIDTH - 1 and 0 <= y < ROWS - 1):
                continue
            j, i = np.uint32(x), np.uint32(y)
            one, two, three, four = grey[i, j], grey[i, j + 1], grey[i + 1, j], grey[i + 1, j + 1]
            if min(one, two, three, four):
                a, b = x - j, y - i
                moved[row, column] = (one * (1 - a) + two * a) * (1 - b) + (three * (1 - a) + four * a) * b + 0.5
    return moved
