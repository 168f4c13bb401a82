"""What a robot has seen of its surroundings, built from depth and odometry alone.

Each depth frame becomes metric obstacle points, so the network need not care which camera made it. The points are kept
on a grid that is fixed in the odometry frame, and read in two ways: as ranges all round, and as the route to the goal
that is best if everything not yet seen is free. That route is a guess, often wrong, which the network may overrule.
"""

import math

import numpy as np

from navol.arrays import Array, Floats, Rows, kernel
from navol.eikonal import cost_at, march
from navol.errors import NavolError
from navol.frames import to_robot, to_world
from navol.grid import Grid, empty_grids, window
from navol.mapping.obstacle_points import CELL, CHANNELS, SIZE, integrate_depth, remember, scan
from navol.mapping.views import View, depth_views, resized
from navol.robot.routing import COMFORTABLE_GAP, descend, to_slowness
from navol.robot.settings import Robot
from navol.types import Horizon, Observation

FAR_ROUTE_POINTS = 3
"""Points of the route, one horizon apart, that follow its first horizon."""

_RIM = 80
"""Cells from the grid's edge at which it is moved to centre on the robot again. What falls off is forgotten."""
_EDGE_RANGE = 3.0
"""Metres within which a missing floor is believed."""
_STALL_SECONDS = 0.6
_CONTACT_MARGIN = 0.05
"""Metres from the body within which a known obstacle explains a stall."""
_REPLAN_SECONDS = 0.4
_LEAST_PACE, _MOST_FRUSTRATION = 0.3, 20.0
_RADIUS_TOLERANCE = 0.02
"""Metres off the radius in the search, so that a grid this coarse does not close a gap that the robot fits."""


class ObstacleMemory:
    """The maps of `count` robots. With a `colour_size`, it also passes on the colour frame at that size."""

    def __init__(
        self, robot: Robot, horizon: Horizon, count: int, route: bool, colour_size: tuple[int, int] | None = None
    ) -> None:
        self._robot, self._horizon, self._route, self._colour_size = robot, horizon, route, colour_size
        self._points = np.zeros((count, SIZE, SIZE, CHANNELS), np.uint8)
        self._max_clearance = max(
            robot.footprint.half_width + COMFORTABLE_GAP, robot.footprint.radius + 2 * _CONTACT_MARGIN
        )
        self._clearances = np.full((count, SIZE, SIZE), self._max_clearance, np.float32)
        self._origins, self._had_odometry = np.zeros((count, 2)), np.zeros(count, bool)
        self._fields, self._costs, self._targets = empty_grids(count), np.zeros(count), np.zeros((count, 2))
        self._frustration = np.zeros(count)
        """Seconds by which each robot has fallen behind a slow advance along its own route."""
        self._steps, self._stalled = np.zeros(count, int), np.zeros(count, int)

    def update(self, observation: Observation) -> Rows:
        """Add a step's frames to the map. Returns the `scan`, the `route` if it is asked for, and the robots' motion.

        Without odometry, earlier frames cannot be placed, so the map then holds only the present ones.
        """
        active = np.full(len(observation.first), observation.active)
        slots, anew = np.flatnonzero(active), active & (observation.first | ~observation.odometry | ~self._had_odometry)
        self._had_odometry[:] = observation.odometry
        if anew.any():
            self._points[anew], self._clearances[anew] = 0, self._max_clearance
            self._costs[anew] = self._steps[anew] = self._stalled[anew] = 0
            self._origins[anew] = observation.pose[anew, :2] - SIZE * CELL / 2
        moved = self._recentre(observation.pose[:, :2])
        poses = observation.pose.astype(np.float64)
        poses[:, :2] -= self._origins
        for view in depth_views(self._robot, observation, poses):
            self._add_view(slots, view)
        self._mark_stalls(poses, observation)
        features: Rows = {
            "scan": scan(self._points, slots, poses).astype(np.float16),
            "goal": observation.goal.astype(np.float32),
            "velocity": observation.velocity.astype(np.float16),
            "odometry": self._had_odometry[:, None].astype(np.float16),
        }
        if self._route:
            features |= self._search_route(poses, observation.goal, moved)
        if self._colour_size:
            if observation.rgb is None:
                raise NavolError("this compact policy needs a colour frame (rgb)")
            features["rgb"] = resized(observation.rgb, *self._colour_size)
        self._steps += 1
        return features

    def _add_view(self, slots: Array, view: View) -> None:
        footprint, camera = self._robot.footprint, view.camera
        limits = (
            (footprint.step, footprint.height),
            float(camera.near),
            min(_EDGE_RANGE, 0.8 * camera.far),
            self._max_clearance,
        )
        integrate_depth(self._points, self._clearances, slots, view.eyes, view.depth, view.intrinsics, *limits)

    def _mark_stalls(self, poses: Floats, observation: Observation) -> None:
        """Where a robot is held back by nothing that it has seen, put a low obstacle at its nose."""
        robot, speed, asked = self._robot, observation.velocity[:, 0], observation.command[:, 0]
        self._stalled = (self._stalled + 1) * ((asked > 0.1 * robot.max_speed) & (speed < 0.05 * asked))
        nose = robot.footprint.half_length + (robot.bumper.stop_distance if robot.bumper else 0.01)
        for slot in np.flatnonzero(self._stalled * robot.period > _STALL_SECONDS - 1e-6).tolist():
            (x, y, yaw), clearance = poses[slot], self._clearances[slot]
            place = x + nose * math.cos(yaw), y + nose * math.sin(yaw)
            if clearance[round(x / CELL), round(y / CELL)] > min(nose, robot.footprint.radius) + _CONTACT_MARGIN:
                remember(self._points[slot], clearance, *place, robot.footprint.step, x, y, self._max_clearance)
            elif self._stalled[slot] * robot.period > 2 * _STALL_SECONDS:
                # It keeps pressing on what it knows of. This turns it away, and a look from a step back removes it.
                remember(self._points[slot], clearance, *place, observation.mount[slot, 0], x, y, self._max_clearance)

    def _recentre(self, positions: Floats) -> Array:
        """Centre the grid again on each robot that is near its edge. Returns which robots (N,) those were."""
        shifts = np.rint((positions - self._origins) / CELL - SIZE / 2).astype(np.int64)
        moved = np.abs(shifts).max(1) > SIZE / 2 - _RIM
        for slot in np.flatnonzero(moved):
            self._origins[slot] += shifts[slot] * CELL
            shift = shifts[slot].clip(-SIZE, SIZE)
            source, target = (tuple(slice(max(s, 0), SIZE + min(s, 0)) for s in way) for way in (shift, -shift))
            for grid, blank in ((self._points[slot], 0), (self._clearances[slot], self._max_clearance)):
                kept = grid[source].copy()
                grid[:] = blank
                grid[target] = kept
        return moved

    def _search_route(self, poses: Floats, goals: Floats, moved: Array) -> Rows:
        # A goal beyond the grid stands in for itself at the grid's edge.
        targets = to_world(poses, goals).clip(1.0, SIZE * CELL - 1.0)
        every = max(round(_REPLAN_SECONDS / self._robot.period), 1)
        stale = moved | (self._steps % every == 0) | (np.hypot(*(targets - self._targets).T) > CELL)
        self._targets[stale] = targets[stale]
        count = self._horizon.count
        routes = np.empty((len(poses), count * (1 + FAR_ROUTE_POINTS), 2))
        radius = self._robot.footprint.half_width - _RADIUS_TOLERANCE
        falls = _search(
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
        lost = _LEAST_PACE * self._robot.period - falls.clip(-1, 1) / self._robot.max_speed
        self._frustration = (self._frustration + lost).clip(0, _MOST_FRUSTRATION) * (self._steps > 0)
        kept = np.concatenate([routes[:, :count], routes[:, 2 * count - 1 :: count]], axis=1)
        return {
            "route": to_robot(poses, kept).astype(np.float16),
            "route_cost": self._costs.astype(np.float32),
            "frustration": self._frustration.astype(np.float16),
        }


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
) -> Floats:
    """Solve the stale fields again, each only as widely as its last cost suggests, and walk down all of them.

    Returns how far each robot had come down its old field since the last step.
    """
    falls = np.zeros(len(poses))
    for n in range(len(poses)):
        clearance = Grid(clearances[n], 0.0, 0.0, CELL)
        x, y, goal_x, goal_y = poses[n, 0], poses[n, 1], goals[n, 0], goals[n, 1]
        falls[n] = costs[n] - cost_at(fields[n], x, y)
        if stale[n] or falls[n] < -1:
            limit = max(costs[n], math.hypot(goal_x - x, goal_y - y)) + 1.0
            while True:
                around = window(clearance, (x + goal_x) / 2, (y + goal_y) / 2, limit / 2 + 2 * CELL)
                fields[n] = march(to_slowness(around, radius, 0.0), goal_x, goal_y, limit, x, y)
                if cost_at(fields[n], x, y) < limit - 0.3:
                    break
                limit = 1.5 * limit + 2
        costs[n] = cost_at(fields[n], x, y)
        descend(fields[n], clearance, radius, poses[n], goals[n], spacing, routes[n])
    return falls
