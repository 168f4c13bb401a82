"""Notices from colour frames that a robot stands still while its odometry counts on.

Between two views, each pixel of the near floor votes for whichever explains it: that the floor has gone by as the
odometry says, or that the camera has only turned. A pixel of plain floor suits both, and has no vote.
"""

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import relative_poses
from navol.mapping.ground_view import NEARNESS, ROWS, WIDTH, GroundView
from navol.mapping.keyframes import Keyframes
from navol.mapping.parallax import aligned, grey_of
from navol.robot.camera import YAW, Camera

_DISTANCE = 0.2
"""Metres that the odometry must count before the view can contradict it."""
_FIRST_ROW = int(np.searchsorted(NEARNESS, 0.2))
_AROUND = 3
"""Pixels from each to its surroundings."""
_SLACK = 0.6
"""Pixels by which an edge may be misplaced. The foot of a plain corridor's wall looks the same from all along it."""
_NOISE, _CLEARLY_LESS = 4.0, 0.3
"""A misfit counts from so much of 255, and another is clearly less if it is under that share of it."""
_QUORUM, _MAJORITY = 40, 6
"""A standstill needs so many votes, and so many more for each against it. A false one would tear the map."""


class WheelSlip:
    def __init__(self, camera: Camera, count: int) -> None:
        self._camera, self._greys = camera, np.zeros((count, ROWS, WIDTH), np.uint8)
        self._keyframes = Keyframes(count, apart=(_DISTANCE, 0.4), furthest=(1.0, 0.6))

    def find(self, view: GroundView, poses: Floats, slots: Array, anew: Bools) -> Floats:
        """The motions (N, 2) to `poses` that the odometry has counted for the robots in `slots`, and did not happen."""
        earlier, _, _, slots, comparable = self._keyframes.pair(poses, slots, anew)
        start, end, slips = earlier[slots], poses[slots], np.zeros((len(poses), 2))
        if not len(slots):
            return slips
        counted = (end - start)[:, :2]
        compared = comparable & (np.hypot(*counted.T) >= _DISTANCE)
        first, turned, driven = (
            self._camera.eyes(at)[:, (0, 1, YAW)] for at in (start, np.column_stack([start[:, :2], end[:, 2]]), end)
        )
        motions = relative_poses(first, turned), relative_poses(first, driven)
        stood = _stood(slots, compared, self._greys, view.pixels, view.slopes, NEARNESS, *motions)
        slips[slots[stood]] = counted[stood]
        return slips


@kernel
def _stood(
    slots: Array,
    compared: Array,
    greys: Array,
    pixels: Array,
    slopes: Floats,
    nearness: Floats,
    turned: Floats,
    driven: Floats,
) -> Array:
    stood = np.zeros(len(slots), np.bool_)
    for k, n in enumerate(slots):
        grey = grey_of(pixels[n])
        if compared[k]:
            if_still = aligned(greys[n], turned[k], slopes[n], nearness)
            stood[k] = _vote(grey, if_still, aligned(greys[n], driven[k], slopes[n], nearness))
        greys[n] = grey
    return stood


@kernel
def _vote(grey: Array, if_still: Array, if_driven: Array) -> bool:
    stayed, moved, all_still, all_driven = 0, 0, 0.0, 0.0
    for row in range(_FIRST_ROW, ROWS - _AROUND):
        for column in range(_AROUND, WIDTH - _AROUND):
            still, driven = _misfit(grey, if_still, row, column), _misfit(grey, if_driven, row, column)
            if not np.isnan(still + driven):
                stayed += driven > _NOISE + _SLACK * _steepness(grey, row, column) and still < _CLEARLY_LESS * driven
                moved += still > _NOISE and driven < _CLEARLY_LESS * still
                all_still, all_driven = all_still + still, all_driven + driven
    return stayed > _QUORUM + _MAJORITY * moved and all_still < all_driven / 2


@kernel
def _misfit(one: Array, two: Array, row: int, column: int) -> float:
    """The difference of two views about a pixel, or NaN if either does not show all of that.

    It is measured against their surroundings, since a vignette, glare or a headlight's beam moves with the camera.
    """
    gain = _mean(one, row, column, _AROUND) / _mean(two, row, column, _AROUND)
    return abs(_mean(one, row, column, 1) - gain * _mean(two, row, column, 1))


@kernel
def _steepness(grey: Array, row: int, column: int) -> float:
    """By how much the brightness about a pixel changes from one to the next."""
    across = _mean(grey, row, column + 1, 1) - _mean(grey, row, column - 1, 1)
    return np.hypot(across, _mean(grey, row + 1, column, 1) - _mean(grey, row - 1, column, 1)) / 2


@kernel
def _mean(grey: Array, row: int, column: int, apart: int) -> float:
    """Of three by three pixels, so far `apart`."""
    total, least = 0, 255
    for i in (row - apart, row, row + apart):
        for j in (column - apart, column, column + apart):
            total, least = total + grey[i, j], min(least, grey[i, j])
    return total / 9 if least else np.nan
