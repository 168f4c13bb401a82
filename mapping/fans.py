"""Finds what has moved, by comparing what one sensor shows with what it showed within the last second.

A fan holds one reading by bearing, in the odometry's frame. Something has moved if it is where an earlier fan was
free, or beside a place that has become free since. A thing that only comes into view is neither.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import frame_of, point_to_world
from navol.mapping import depth_points as seen
from navol.mapping.cells import Cells
from navol.mapping.fixtures import is_on_a_fixture
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.perception import CameraSight, LidarSight
from navol.robot.camera import PITCH, YAW
from navol.types import TOO_CLOSE

BINS = 240
X, Y, FREE_TO, MOTION = range(4)
"""A bin: its nearest point or NaN, the metres up to which it is free or 0, and one of the verdicts below. One more
row after the bins has the sensor's place.
"""
FIXED, SETTLED, NEW, MOVED = range(4)
"""The point is part of the building; it was there in the oldest fan; nothing is known of it; or it has moved."""
KEPT, _APART = 5, 0.19
"""So many earlier fans are kept, at least so many seconds apart."""
_COMPARED = 0, 1, KEPT - 1
_PER_RADIAN = BINS / math.tau
_RANGE, _LOWEST = 8.0, 0.15
"""Metres. People are looked for within that range, and a camera must see them higher up than that."""
_BESIDE = 0.5
_JOINED, _WIDTHS = 0.18, (0.07, 0.75)
"""Metres within which neighbouring points are of one thing, and the widths of a leg and of a person."""


class Fans:
    """Of one sensor on each of `count` robots."""

    def __init__(self, count: int) -> None:
        self.now, self.earlier = np.zeros((count, BINS + 1, 4)), np.zeros((count, KEPT, BINS + 1, 4))
        self.ages = np.full((count, KEPT), np.inf)
        """Seconds since each of the `earlier` fans. The newest is the first."""
        self._fresh = np.zeros(count, bool)

    def begin_step(self, elapsed: float, anew: Bools) -> None:
        _begin_step(self.now, self.earlier, self.ages, self._fresh, elapsed, anew)

    def add(self, sight: CameraSight | LidarSight, poses: Floats, occupancy: OccupancyMap) -> None:
        """Fill `now` for the sight's robots, which odometry puts at `poses` (N, 3)."""
        if isinstance(sight, CameraSight):
            eyes, (fx, _, cx, _) = sight.eyes, sight.intrinsics.T[..., None]
            slopes = (cx - 0.5 - np.arange(sight.columns.shape[1])) / fx * np.cos(eyes[:, PITCH, None])
            mounts, bearings, lowest = eyes[:, :2].copy(), np.arctan(slopes) + eyes[:, YAW, None], _LOWEST
            open_to = np.minimum(sight.columns[..., seen.OPEN_TO], 0.9 * sight.camera.far)
            free = np.where(sight.columns[..., seen.KIND] == seen.SEEING, open_to, 0.0)
        else:
            mounts, lowest = np.full((len(poses), 2), (sight.lidar.x, sight.lidar.y), np.float64), 0.0
            bearings, free = np.tile(sight.angles, (len(poses), 1)), sight.readings.astype(np.float64)
        rays, found = (mounts, bearings, free), (sight.points, sight.counts, lowest)
        _add(sight.slots, poses, rays, found, (occupancy.grids, occupancy.origins), self.now, self.earlier, self.ages)
        self._fresh[sight.slots] = True


@kernel
def _begin_step(now: Floats, earlier: Floats, ages: Floats, fresh: Bools, elapsed: float, anew: Bools) -> None:
    for n in range(len(now)):
        if fresh[n] and ages[n, 0] >= _APART:
            for k in range(KEPT - 1, 0, -1):
                earlier[n, k], ages[n, k] = earlier[n, k - 1], ages[n, k - 1]
            earlier[n, 0], ages[n, 0] = now[n], 0.0
        for k in range(KEPT):
            ages[n, k] = np.inf if anew[n] or ages[n, k] + elapsed > 2 * KEPT * _APART else ages[n, k] + elapsed
        fresh[n] = False
        for k in range(BINS):
            now[n, k, X], now[n, k, FREE_TO] = np.nan, 0.0


@kernel
def _bin_of(angle: float) -> int:
    return math.floor(angle * _PER_RADIAN) % BINS


@kernel
def _add(
    slots: Array,
    poses: Floats,
    rays: tuple[Floats, Floats, Floats],
    found: tuple[Floats, Array, float],
    maps: tuple[Cells, Floats],
    now: Floats,
    earlier: Floats,
    ages: Floats,
) -> None:
    (mounts, bearings, free), (points, counts, lowest) = rays, found
    for n in slots:
        fan, frame, nearest = now[n], frame_of(poses[n, 0], poses[n, 1], poses[n, 2]), np.full(BINS, _RANGE)
        eye_x, eye_y = point_to_world(frame, mounts[n, 0], mounts[n, 1])
        fan[BINS, X], fan[BINS, Y] = eye_x, eye_y
        for ray in range(free.shape[1]):
            k = _bin_of(bearings[n, ray] + poses[n, 2])
            if free[n, ray] > TOO_CLOSE and not 0 < fan[k, FREE_TO] < free[n, ray]:
                fan[k, FREE_TO] = free[n, ray]
        for p in range(counts[n]):
            if points[n, p, seen.TRUST] < seen.FAINT or points[n, p, seen.HIGH] < lowest:
                continue
            x, y = point_to_world(frame, points[n, p, seen.X], points[n, p, seen.Y])
            k, reach = _bin_of(math.atan2(y - eye_y, x - eye_x)), math.sqrt((x - eye_x) ** 2 + (y - eye_y) ** 2)
            if reach < nearest[k]:
                nearest[k], fan[k, X], fan[k, Y] = reach, x, y
                fan[k, FREE_TO] = min(fan[k, FREE_TO], reach) if fan[k, FREE_TO] else reach
        hits, (grids, origins) = np.flatnonzero(nearest < _RANGE), maps
        states, details = grids.states[n], grids.details[n]
        for hit in hits:
            x, y = fan[hit, X] - origins[n, 0], fan[hit, Y] - origins[n, 1]
            fan[hit, MOTION] = FIXED if is_on_a_fixture(states, details, x, y, 0.08 + 0.015 * nearest[hit]) else NEW
        if (fan[hits, MOTION] == NEW).any():
            _compare(fan, hits[fan[hits, MOTION] == NEW], earlier[n], ages[n])
            _fix_walls(fan)


@kernel
def _compare(fan: Floats, hits: Array, earlier: Floats, ages: Floats) -> None:
    oldest = np.count_nonzero(ages < np.inf) - 1
    for k in hits:
        fan[k, MOTION] = SETTLED if oldest > 1 and _has_point(earlier[oldest], fan[k, X], fan[k, Y]) else NEW
    hits = hits[fan[hits, MOTION] == NEW]
    for age in _COMPARED:
        if age > oldest or not len(hits):
            continue
        old = earlier[age]
        for k in hits:
            if fan[k, MOTION] == NEW and is_free(old, fan[k, X], fan[k, Y], 0.1):
                fan[k, MOTION] = MOVED
        for other in range(BINS):
            x, y = old[other, X], old[other, Y]
            if not np.isnan(x) and old[other, MOTION] > SETTLED and is_free(fan, x, y, 0.1):
                for k in hits:
                    if (fan[k, X] - x) ** 2 + (fan[k, Y] - y) ** 2 < _BESIDE**2:
                        fan[k, MOTION] = MOVED


@kernel
def _has_point(fan: Floats, x: float, y: float) -> bool:
    dx, dy = x - fan[BINS, X], y - fan[BINS, Y]
    middle, within = _bin_of(math.atan2(dy, dx)), 0.06 + 0.025 * math.sqrt(dx * dx + dy * dy)
    for k in (middle, (middle - 1) % BINS, (middle + 1) % BINS):
        if (fan[k, X] - x) ** 2 + (fan[k, Y] - y) ** 2 < within * within:
            return True
    return False


@kernel
def is_free(fan: Floats, x: float, y: float, half_width: float) -> bool:
    """Whether a fan reaches well past a place, and for so many metres to both sides of it."""
    dx, dy = x - fan[BINS, X], y - fan[BINS, Y]
    middle, reach = _bin_of(math.atan2(dy, dx)), math.sqrt(dx * dx + dy * dy)
    around, known = min(int(half_width / (reach + 1e-3) * _PER_RADIAN) + 1, BINS // 12), 0
    for k in range(middle - around, middle + around + 1):
        free_to = fan[k % BINS, FREE_TO]
        if 0 < free_to < 1.04 * reach + 0.05 + half_width:
            return False
        known += free_to > 0
    return known > around


@kernel
def _things(fan: Floats) -> list[tuple[Array, float]]:
    """The bins of each run of neighbouring points, and its width in metres."""
    hits = np.flatnonzero(~np.isnan(fan[:BINS, X]))
    ends, things = np.zeros(len(hits), np.bool_), [(hits, 0.0) for _ in range(0)]
    for k, one in enumerate(hits):
        other = hits[(k + 1) % len(hits)]
        apart = math.sqrt((fan[one, X] - fan[other, X]) ** 2 + (fan[one, Y] - fan[other, Y]) ** 2)
        ends[k] = apart > _JOINED or (other - one - 1) % BINS > BINS // 4
    lasts, twice = np.flatnonzero(ends), np.concatenate((hits, hits))
    if len(hits) and not len(lasts):
        things.append((hits, np.inf))
    for k, before in enumerate(lasts):
        run = twice[before + 1 : (lasts[k + 1] if k + 1 < len(lasts) else lasts[0] + len(hits)) + 1]
        first, middle, last = fan[run[0]], fan[run[len(run) // 2]], fan[run[-1]]
        width = math.hypot(first[X] - last[X], first[Y] - last[Y])
        things.append((run, width + math.hypot(middle[X] - fan[BINS, X], middle[Y] - fan[BINS, Y]) / _PER_RADIAN))
    return things


@kernel
def _fix_walls(fan: Floats) -> None:
    """What is wider than a person is fixed, unless it is a group, most of which has moved."""
    for run, width in _things(fan):
        moved = 0
        for k in run:
            moved += fan[k, MOTION] == MOVED
        if width > _WIDTHS[1] and moved < 0.6 * len(run):
            for k in run:
                fan[k, MOTION] = SETTLED if fan[k, MOTION] == MOVED else FIXED


@kernel
def narrow_things(fan: Floats) -> list[tuple[float, float]]:
    """The middle of each thing that is as wide as a leg or a person."""
    return [
        ((fan[run[0], X] + fan[run[-1], X]) / 2, (fan[run[0], Y] + fan[run[-1], Y]) / 2)
        for run, width in _things(fan)
        if _WIDTHS[0] < width < _WIDTHS[1]
    ]
