"""What a robot has seen of its surroundings, built from depth and odometry alone.

Each depth frame becomes metric obstacle points, so the network need not care which camera made it. The points are kept
on a grid that is fixed in the odometry frame, and read in two ways: as ranges all round, and as the route to the goal
that is best if everything not yet seen is free. That route is a guess, often wrong, which the network may overrule.
"""

import math

import numpy as np
from numba.typed import List

from navol.arrays import Array, Floats, Rows, kernel
from navol.eikonal import cost_at, march
from navol.frames import rotate, to_robot, to_world
from navol.grid import Grid, empty_grid, window
from navol.robot.camera import pixel_rays
from navol.robot.routing import COMFORTABLE_GAP, descend, to_slowness
from navol.robot.settings import Robot
from navol.types import Horizon, Observation

SCAN_BINS = 64
SCAN_RANGE = 6.0
FAR_ROUTE_POINTS = 3
"""Points of the route, one horizon apart, that follow its first horizon."""

_CELL = 0.1
_SIZE = 512
"""Cells along each side. What lies further from the robot than about half of that is forgotten."""
_RIM = 80
"""Cells from the grid's edge at which it is moved to centre on the robot again."""
_EDGE_RANGE = 3.0
"""Metres within which a missing floor is believed."""
_STALL_SECONDS = 0.6
_REPLAN_SECONDS = 0.4
_BENEFIT_OF_DOUBT = 0.02
"""Metres off the radius in the search, so that a grid this coarse does not close a gap that the robot fits."""


class ObstacleMemory:
    def __init__(self, robot: Robot, horizon: Horizon, count: int, route: bool) -> None:
        self._robot, self._horizon, self._route = robot, horizon, route
        # A cell's point, in 255ths of the cell along each axis, counted from 1. Zero marks an empty cell.
        self._points = np.zeros((count, _SIZE, _SIZE, 2), np.uint8)
        self._open = robot.footprint.radius + COMFORTABLE_GAP
        self._clearances = np.full((count, _SIZE, _SIZE), self._open, np.float32)
        self._origins = np.zeros((count, 2))
        self._fields, self._costs, self._targets = List([empty_grid()] * count), np.zeros(count), np.zeros((count, 2))
        self._steps, self._stalled = np.zeros(count, int), np.zeros(count, int)

    def update(self, observation: Observation) -> Rows:
        assert observation.depth is not None
        footprint, first = self._robot.footprint, observation.first
        for state in (self._points, self._costs, self._steps, self._stalled):
            state[first] = 0
        self._clearances[first] = self._open
        self._origins[first] = observation.pose[first, :2] - _SIZE * _CELL / 2
        moved = self._follow(observation.pose[:, :2])
        poses = np.column_stack([observation.pose[:, :2] - self._origins, observation.pose[:, 2]])

        speed, asked = observation.velocity[:, 0], observation.command[:, 0]
        self._stalled = (self._stalled + 1) * ((asked > 0.1 * self._robot.max_speed) & (speed < 0.05 * asked))
        _absorb(
            self._points,
            self._clearances,
            poses,
            observation.depth,
            observation.intrinsics,
            observation.mount,
            self._stalled * self._robot.period > _STALL_SECONDS - 1e-6,
            (footprint.radius, footprint.step, footprint.height),
            min(_EDGE_RANGE, 0.8 * self._robot.camera.far),
        )
        features: Rows = {
            "scan": _scan(self._points, poses).astype(np.float16),
            "goal": observation.goal.astype(np.float32),
            "velocity": observation.velocity.astype(np.float16),
        }
        if self._route:
            features |= self._guess_route(poses, observation.goal, moved)
        self._steps += 1
        return features

    def _follow(self, positions: Floats) -> Array:
        """Centre the grids of the robots that near an edge, and say which those were."""
        shifts = np.rint((positions - self._origins) / _CELL - _SIZE / 2).astype(np.int64)
        moved = np.abs(shifts).max(1) > _SIZE / 2 - _RIM
        for slot in np.flatnonzero(moved):
            self._origins[slot] += shifts[slot] * _CELL
            shift = shifts[slot].clip(-_SIZE, _SIZE)
            source, target = (tuple(slice(max(s, 0), _SIZE + min(s, 0)) for s in way) for way in (shift, -shift))
            for grid, blank in ((self._points[slot], 0), (self._clearances[slot], self._open)):
                kept = grid[source].copy()
                grid[:] = blank
                grid[target] = kept
        return moved

    def _guess_route(self, poses: Floats, goals: Floats, moved: Array) -> Rows:
        # A goal beyond the grid stands in for itself at the grid's edge.
        targets = to_world(poses, goals).clip(1.0, _SIZE * _CELL - 1.0)
        every = max(round(_REPLAN_SECONDS / self._robot.period), 1)
        stale = moved | (self._steps % every == 0) | (np.linalg.norm(targets - self._targets, axis=1) > _CELL)
        self._targets[stale] = targets[stale]
        count = self._horizon.count
        routes = np.empty((len(poses), count * (1 + FAR_ROUTE_POINTS), 2))
        radius = self._robot.footprint.radius - _BENEFIT_OF_DOUBT
        _search(
            self._fields,
            self._costs,
            self._clearances,
            stale,
            poses,
            self._targets,
            radius,
            self._horizon.spacing,
            routes,
        )
        kept = np.concatenate([routes[:, :count], routes[:, 2 * count - 1 :: count]], axis=1)
        return {"route": to_robot(poses, kept).astype(np.float16), "route_cost": self._costs.astype(np.float32)}


@kernel
def _absorb(
    points: Array,
    clearances: Floats,
    poses: Floats,
    depth: Floats,
    intrinsics: Floats,
    mounts: Floats,
    stalled: Array,
    footprint: tuple[float, float, float],
    edge_range: float,
) -> None:
    """Remember the obstacles in each frame, the edges of the floor, and whatever holds a stalled robot back."""
    radius, step, top = footprint
    _, height, width = depth.shape
    for n in range(len(poses)):
        kept, clearance, x, y = points[n], clearances[n], poses[n, 0], poses[n, 1]
        cos, sin = math.cos(poses[n, 2]), math.sin(poses[n, 2])
        forward, left, up = pixel_rays(intrinsics[n], mounts[n, 1], width, height)
        for column in range(width):
            on_floor, last_ahead = False, -1.0
            for row in range(height - 1, -1, -1):
                distance = 1.0 * depth[n, row, column]
                z = mounts[n, 0] + distance * up[row]
                obstacle = distance > 0 and step <= z <= top
                void = distance == 0 and on_floor and _unknown_to_horizon(depth[n, :, column], up, row)
                if (z < -step or void) and mounts[n, 0] < -up[row] * edge_range:
                    distance, obstacle = mounts[n, 0] / -up[row], True  # Where this ray should have met the floor.
                on_floor = distance > 0 and abs(z) < step
                ahead, aside = distance * forward[row], distance * left[column]
                if obstacle and abs(ahead - last_ahead) > 0.01:  # An upright surface gives one point in many rows.
                    last_ahead = ahead
                    _remember(
                        kept, clearance, x + cos * ahead - sin * aside, y + sin * ahead + cos * aside, x, y, radius
                    )
        if stalled[n] and clearance[round(x / _CELL), round(y / _CELL)] > radius + 0.05:
            _remember(kept, clearance, x + cos * (radius + 0.01), y + sin * (radius + 0.01), x, y, radius)


@kernel
def _unknown_to_horizon(column: Floats, up: Floats, row: int) -> bool:
    """Whether nothing is seen from a row up to the horizon. If anything is, the row is just a hole in the picture."""
    while row >= 0 and up[row] < 0 and column[row] == 0:
        row -= 1
    return row < 0 or up[row] >= 0


@kernel
def _point(points: Array, i: int, j: int) -> tuple[float, float]:
    return (i + (points[i, j, 0] - 0.5) / 255) * _CELL, (j + (points[i, j, 1] - 0.5) / 255) * _CELL


@kernel
def _remember(
    points: Array, clearance: Floats, x: float, y: float, robot_x: float, robot_y: float, radius: float
) -> None:
    """Keep a point, unless its cell has one that is as near to the robot."""
    u, v = x / _CELL, y / _CELL
    if not (0 <= u < _SIZE and 0 <= v < _SIZE):
        return
    i, j = int(u), int(v)
    if points[i, j, 0]:
        old_x, old_y = _point(points, i, j)
        old = math.sqrt((old_x - robot_x) ** 2 + (old_y - robot_y) ** 2)
        if old < 0.015 + math.sqrt((x - robot_x) ** 2 + (y - robot_y) ** 2):
            return
    points[i, j, 0], points[i, j, 1] = 1 + int((u - i) * 255), 1 + int((v - j) * 255)
    reach = int((radius + COMFORTABLE_GAP) / _CELL)
    for a in range(max(i - reach, 0), min(i + reach + 2, _SIZE)):
        for b in range(max(j - reach, 0), min(j + reach + 2, _SIZE)):
            clearance[a, b] = min(clearance[a, b], math.sqrt((a - u) ** 2 + (b - v) ** 2) * _CELL)


@kernel
def _scan(points: Array, poses: Floats) -> Floats:
    """Ranges (N, SCAN_BINS), anticlockwise from dead astern. A point fills the bins that its cell covers."""
    scans = np.full((len(poses), SCAN_BINS), SCAN_RANGE, np.float32)
    reach, bins_per_radian = int(SCAN_RANGE / _CELL), SCAN_BINS / math.tau
    for n in range(len(poses)):
        kept, x, y = points[n], poses[n, 0], poses[n, 1]
        cos, sin = rotate(1.0, 0.0, poses[n, 2])
        for i in range(int(x / _CELL) - reach, int(x / _CELL) + reach + 1):
            for j in range(int(y / _CELL) - reach, int(y / _CELL) + reach + 1):
                if not kept[np.uint32(i), np.uint32(j), 0]:
                    continue
                dx, dy = _point(kept, i, j)
                dx, dy = dx - x, dy - y
                distance = math.sqrt(dx * dx + dy * dy)
                middle = (math.atan2(cos * dy - sin * dx, cos * dx + sin * dy) + math.pi) * bins_per_radian
                spread = 0.45 * _CELL / max(distance, _CELL) * bins_per_radian
                for k in range(math.floor(middle - spread), math.floor(middle + spread) + 1):
                    scans[n, k % SCAN_BINS] = min(scans[n, k % SCAN_BINS], distance)
    return scans


@kernel
def _search(
    fields: list[Grid],
    costs: Floats,
    clearances: Floats,
    stale: Array,
    poses: Floats,
    goals: Floats,
    radius: float,
    spacing: float,
    routes: Floats,
) -> None:
    """Solve the stale fields again, each only as widely as its last cost suggests, and walk down all of them."""
    for n in range(len(poses)):
        clearance = Grid(clearances[n], 0.0, 0.0, _CELL)
        x, y, goal_x, goal_y = poses[n, 0], poses[n, 1], goals[n, 0], goals[n, 1]
        if stale[n] or cost_at(fields[n], x, y) > costs[n] + 1:
            limit = max(costs[n], math.hypot(goal_x - x, goal_y - y)) + 1.0
            while True:
                around = window(clearance, (x + goal_x) / 2, (y + goal_y) / 2, limit / 2 + 2 * _CELL)
                fields[n] = march(to_slowness(around, radius, 0.0), goal_x, goal_y, limit, x, y)
                if cost_at(fields[n], x, y) < limit - 0.3:
                    break
                limit = 1.5 * limit + 2
        costs[n] = cost_at(fields[n], x, y)
        descend(fields[n], clearance, radius, poses[n], goals[n], spacing, routes[n])
