"""The planner: for robots anywhere on their floors, the path to take and the worth of any other."""

import math

import numpy as np
from numba.typed import List

from navol.arrays import Bools, Floats, kernel
from navol.eikonal import cost_at
from navol.frames import to_robot, to_world
from navol.grid import Grid, empty_grid, sample
from navol.planner.cost_field import FieldCache, Point
from navol.robot.routing import descend
from navol.scenes.floor import Floor
from navol.types import Horizon

SAFE_GAP = 0.2
"""Metres of gap at which a path is wholly safe."""


class Planner:
    """Plans for `count` robots, each on the floor and towards the goal that it was last assigned."""

    def __init__(self, radius: float, horizon: Horizon, count: int) -> None:
        self._radius, self._horizon = radius, horizon
        self._cache = FieldCache()
        self._floors: dict[int, Floor] = {}
        self._goals, self._reaches = np.zeros((count, 2)), np.full(count, math.inf)
        self._fields, self._clearances = List([empty_grid()] * count), List([empty_grid()] * count)

    def assign(self, slot: int, floor: Floor, goal: Point) -> None:
        self._floors[slot], self._goals[slot], self._clearances[slot] = floor, goal, floor.clearance
        self._fields[slot], self._reaches[slot] = self._cache.get(floor, goal)

    def paths(self, poses: Floats) -> Floats:
        """The expert's waypoints (N, H, 2), in the frame of each robot at `poses` (N, 3)."""
        poses = np.ascontiguousarray(poses)
        while (strayed := _beyond_reach(self._fields, self._reaches, self._goals, poses)).any():
            for slot in np.flatnonzero(strayed).tolist():
                goal = tuple(self._goals[slot].tolist())
                self._fields[slot], self._reaches[slot] = self._cache.get(
                    self._floors[slot], goal, 2 * self._reaches[slot]
                )
        paths = np.empty((len(poses), self._horizon.count, 2))
        _descend_all(self._fields, self._clearances, self._radius, poses, self._goals, self._horizon.spacing, paths)
        return to_robot(poses, paths)

    def score(self, poses: Floats, paths: Floats) -> tuple[Floats, Floats]:
        """The safety and the progress (N, K) of paths (N, K, H, 2) in each robot's frame.

        Safety is the mean, over the waypoints, of the narrowest gap met so far: 1 for `SAFE_GAP` or more, 0 at a
        touch, and -1 from the first collision on. Progress is the fall in cost-to-go up to that collision or the end,
        as a share of the horizon's length.
        """
        safety, fall = _score(
            self._fields, self._clearances, self._radius, np.ascontiguousarray(poses), to_world(poses, paths)
        )
        return safety, fall / (self._horizon.count * self._horizon.spacing)


@kernel
def _beyond_reach(fields: list[Grid], reaches: Floats, goals: Floats, poses: Floats) -> Bools:
    """Where a route that leaves the field's window could be cheaper than the one within it."""
    strayed = np.zeros(len(poses), np.bool_)
    for n in range(len(poses)):
        distance = math.hypot(poses[n, 0] - goals[n, 0], poses[n, 1] - goals[n, 1])
        strayed[n] = max(cost_at(fields[n], poses[n, 0], poses[n, 1]), distance + 1) + distance > 2 * reaches[n]
    return strayed


@kernel
def _descend_all(
    fields: list[Grid], clearances: list[Grid], radius: float, poses: Floats, goals: Floats, spacing: float, out: Floats
) -> None:
    for n in range(len(poses)):
        descend(fields[n], clearances[n], radius, poses[n], goals[n], spacing, out[n])


@kernel
def _score(
    fields: list[Grid], clearances: list[Grid], radius: float, poses: Floats, paths: Floats
) -> tuple[Floats, Floats]:
    count, each, length, _ = paths.shape
    safety, fall = np.zeros((count, each)), np.zeros((count, each))
    for n in range(count):
        field, clearance = fields[n], clearances[n]
        before = cost_at(field, poses[n, 0], poses[n, 1])
        for k in range(each):
            x, y, narrowest = poses[n, 0], poses[n, 1], SAFE_GAP
            for h in range(length):
                dx, dy = paths[n, k, h, 0] - x, paths[n, k, h, 1] - y
                checks = int(math.sqrt(dx * dx + dy * dy) / clearance.cell) + 1
                for _ in range(checks if narrowest >= 0 else 0):
                    gap = sample(clearance, x + dx / checks, y + dy / checks) - radius
                    if gap < 0:
                        narrowest = -SAFE_GAP
                        break
                    x, y = x + dx / checks, y + dy / checks
                    # The robot cannot help where it starts, so only a collision counts before the first waypoint.
                    narrowest = min(narrowest, gap) if h else narrowest
                safety[n, k] += narrowest / SAFE_GAP / length
            after = cost_at(field, x, y)
            fall[n, k] = before - after if max(before, after) < np.inf else 0.0
    return safety, fall
