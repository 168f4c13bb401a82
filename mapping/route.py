"""The route to the goal that is best if everything not yet seen is free.

It is a guess, often wrong, which the network may overrule.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, Rows, kernel
from navol.eikonal import Front, begin_march, cost_at, downhill, march, march_on
from navol.frames import to_robot, to_world
from navol.grid import Grid, empty_grid, empty_grids, put, sample, window
from navol.mapping.cells import CELL, FREE, SIZE, Cells, cells_of
from navol.mapping.manoeuvre import manoeuvre
from navol.mapping.occupancy import OccupancyMap
from navol.robot.routing import COMFORTABLE_GAP, descend, slowness
from navol.robot.settings import Robot
from navol.types import Horizon

FAR_ROUTE_POINTS = 3
"""Points of the route, one horizon apart, that follow its first horizon."""

_REPLAN_SECONDS, _NO_WAY_REPLAN_SECONDS = 0.4, 0.6
_LEAST_PACE, _MOST_FRUSTRATION = 0.3, 20.0
_RADIUS_TOLERANCE = 0.02
"""Metres off the radius in the search, so that a grid this coarse does not close a gap that the robot fits."""
_SOLID_DEPTH = 0.06
"""Metres by which a gap may seem too narrow and still be worth a closer look."""
_BESIDE_A_WALL = 0.075
"""Any line of points has nodes with less clearance than this all along it."""
_UNSEEN_COST, _BERTH_COST = 4.0, 2.0
"""For a metre beside an obstacle: over floor that was not seen, and where a box has only just room to turn."""
_WIDEST_GUESS = 24.0
"""The greatest cost up to which a search is first tried in a small window. Beyond, one full search is quicker."""
_NODES_IN_A_STEP = 70_000.0
"""A quarter of the grid, or some 3 ms."""
_NONE, _WANTED, _UNDER_WAY = range(3)
"""The stages of a robot's search of all that is mapped."""

_Goal = tuple[float, float, float]
"""Its x and y on the grid, and its tolerance."""


class RouteSearch:
    def __init__(self, robot: Robot, horizon: Horizon, count: int) -> None:
        self._robot, self._horizon = robot, horizon
        self._radii = robot.footprint.half_width - _RADIUS_TOLERANCE, robot.footprint.radius - _RADIUS_TOLERANCE
        self.fields = empty_grids(count)
        """The cost to the goal, on each robot's grid. Where there is no way, it is the last field that had one."""
        self.targets = np.zeros((count, 2))
        """The goals that those lead to."""
        self.no_way = np.zeros(count, bool)
        self.paths: Floats = np.zeros((count, horizon.count, 2))
        """The route's first horizon, in each robot's frame."""
        self._costs, self._ages = np.zeros(count), np.zeros(count)
        self._stages, self._fronts = np.full(count, _NONE), dict[int, Front]()
        self._frustration = np.zeros(count)
        """Seconds by which each robot has fallen behind a slow advance along its own route."""

    def invalidate(self, slot: int) -> None:
        """Search again at the next step."""
        self._ages[slot] = math.inf

    def update(
        self, occupancy: OccupancyMap, goals: Floats, anew: Bools, moved: Bools, elapsed: float, tolerance: float
    ) -> Rows:
        poses, count = occupancy.poses, self._horizon.count
        # A goal beyond the grid stands in for itself at the grid's edge.
        targets = to_world(poses, goals).clip(1.0, SIZE * CELL - 1.0)
        falls = self._search(occupancy, targets, anew | moved, elapsed, float(tolerance))
        routes, spacing = np.empty((len(poses), count * (1 + FAR_ROUTE_POINTS), 2)), self._horizon.spacing
        _follow(self.fields, self._costs, occupancy.grids.clearance, poses, targets, self._radii[0], spacing, routes)
        lost = _LEAST_PACE * elapsed - falls.clip(-1, 1) / self._robot.max_speed
        self._frustration = (self._frustration + lost).clip(0, _MOST_FRUSTRATION) * ~anew
        kept = to_robot(poses, np.concatenate([routes[:, :count], routes[:, 2 * count - 1 :: count]], axis=1))
        self.paths = kept[:, :count]
        return {
            "route": kept.astype(np.float16),
            "route_cost": self._costs.astype(np.float32),
            "frustration": self._frustration.astype(np.float16),
        }

    def _search(self, occupancy: OccupancyMap, goals: Floats, lost: Bools, elapsed: float, tolerance: float) -> Floats:
        """Renew the stale fields. Returns how far each robot had come down its old one since the last step.

        A search of all that is mapped is spread over as many steps as it needs, so that no step is slow.
        """
        grids, poses = occupancy.grids, occupancy.poses
        self._ages += elapsed
        state = self.targets, self._costs, self._ages, self.no_way, self._stages
        falls = _search_nearby(self.fields, state, grids, lost, poses, goals, self._radii, tolerance)
        self._fronts = {slot: front for slot, front in self._fronts.items() if self._stages[slot] == _UNDER_WAY}
        for slot in self._stages.nonzero()[0].tolist():
            (x, y, _), (goal_x, goal_y) = poses[slot].tolist(), self.targets[slot].tolist()
            if self._stages[slot] == _WANTED:
                self._fronts[slot] = _begin_wide_search(grids, slot, self._radii, x, y, (goal_x, goal_y, tolerance))
                self._stages[slot] = _UNDER_WAY
            if march_on(self._fronts[slot], math.inf, x, y, _NODES_IN_A_STEP):
                field, self._stages[slot] = self._fronts.pop(slot).field, _NONE
                self.no_way[slot] = cost_at(field, x, y) == math.inf
                if not self.no_way[slot]:
                    put(self.fields, slot, field)
        return falls

    def manoeuvre(self, slot: int, occupancy: OccupancyMap, command: Floats) -> Floats:
        """The moves (M, 2) with which one robot's true footprint gets along its route, after its last `command`."""
        body, reverses = self._robot.footprint.body, self._robot.max_reverse_speed > 0
        return manoeuvre(
            occupancy.of(slot), self.fields, slot, occupancy.poses[slot], self.targets[slot], body, reverses, command
        )

    def length(self, slot: int, occupancy: OccupancyMap, goal: Floats) -> float:
        """Metres along one robot's route and on to the `goal` in its frame, or infinity if there is no way."""
        if self.no_way[slot]:
            return math.inf
        beyond = math.dist(self.targets[slot], occupancy.to_grid(slot, *goal))
        return _length(self.fields, slot, occupancy.poses[slot], self.targets[slot]) + beyond


@kernel
def _search_nearby(
    fields: list[Grid],
    state: tuple[Floats, Floats, Floats, Bools, Array],
    grids: Cells,
    lost: Bools,
    poses: Floats,
    goals: Floats,
    radii: tuple[float, float],
    tolerance: float,
) -> Floats:
    """Solve the stale fields again where a small window will do. Those that are `lost` no longer fit their grids."""
    targets, costs, ages, no_way, stages = state
    falls = np.zeros(len(poses))
    for n in range(len(poses)):
        x, y, goal_x, goal_y = poses[n, 0], poses[n, 1], goals[n, 0], goals[n, 1]
        jump = math.hypot(goal_x - targets[n, 0], goal_y - targets[n, 1])
        if lost[n] or jump > 1:
            fields[n], costs[n], no_way[n], stages[n] = empty_grid(), 0.0, False, _NONE
        falls[n] = costs[n] - cost_at(fields[n], x, y)
        due = ages[n] > (_NO_WAY_REPLAN_SECONDS if no_way[n] else _REPLAN_SECONDS) - 1e-6
        if stages[n] != _NONE or not (due or (not no_way[n] and (falls[n] < -1 or jump > CELL))):
            continue
        stages[n], ages[n], targets[n] = _WANTED, 0.0, goals[n]
        clearance, goal = Grid(grids.clearance[n], 0.0, 0.0, CELL), (goal_x, goal_y, tolerance)
        limit = np.inf if no_way[n] else max(costs[n], math.hypot(goal_x - x, goal_y - y)) + 1.0
        while limit < _WIDEST_GUESS:
            around = window(clearance, (x + goal_x) / 2, (y + goal_y) / 2, limit / 2 + 2 * CELL)
            field = march(_costmap(around, cells_of(grids, n), radii, goal), goal_x, goal_y, limit, x, y)
            if cost_at(field, x, y) < limit - 0.3:
                fields[n], stages[n] = field, _NONE
                break
            limit = 1.5 * limit + 2
    return falls


@kernel
def _begin_wide_search(grids: Cells, slot: int, radii: tuple[float, float], x: float, y: float, goal: _Goal) -> Front:
    mapped = _mapped_part(Grid(grids.clearance[slot], 0.0, 0.0, CELL), x, y, goal[0], goal[1])
    return begin_march(_costmap(mapped, cells_of(grids, slot), radii, goal), goal[0], goal[1])


@kernel
def _follow(
    fields: list[Grid],
    costs: Floats,
    clearances: Floats,
    poses: Floats,
    goals: Floats,
    radius: float,
    spacing: float,
    routes: Floats,
) -> None:
    """Walk down each robot's field, and note its cost. One that has no field stays where it is."""
    for n in range(len(poses)):
        cost = cost_at(fields[n], poses[n, 0], poses[n, 1])
        if cost < np.inf:
            costs[n] = cost
            descend(fields[n], Grid(clearances[n], 0.0, 0.0, CELL), radius, poses[n], goals[n], spacing, routes[n])
        else:
            routes[n, :, 0], routes[n, :, 1] = poses[n, 0], poses[n, 1]


@kernel
def _mapped_part(clearance: Grid, x: float, y: float, goal_x: float, goal_y: float) -> Grid:
    """A copy of the rectangle round the robot, the goal and every obstacle. No best route leaves it."""
    values = clearance.values
    most = values.max()
    low_i, high_i = int(min(x, goal_x) / CELL), int(max(x, goal_x) / CELL)
    low_j, high_j = int(min(y, goal_y) / CELL), int(max(y, goal_y) / CELL)
    for i in range(0, SIZE, 2):
        for j in range(0, SIZE, 2):
            if values[i, j] < most:
                low_i, high_i, low_j, high_j = min(low_i, i), max(high_i, i), min(low_j, j), max(high_j, j)
    low_i, low_j = max(low_i - 8, 0), max(low_j - 8, 0)
    return Grid(values[low_i : high_i + 9, low_j : high_j + 9].copy(), low_i * CELL, low_j * CELL, CELL)


@kernel
def _costmap(clearance: Grid, cells: Cells, radii: tuple[float, float], goal: _Goal) -> Grid:
    """Turn clearance into slowness, in place. A goal may lie closer to an obstacle than the body can get.

    `radii` are half the body's width, and the radius in which it turns.
    """
    (radius, turning_radius), (goal_x, goal_y, tolerance) = radii, goal
    inside = within_object(clearance, goal_x, goal_y, tolerance)
    reach = int(max(radius + 0.1, inside) / CELL) + 1
    goal_i, goal_j = round((goal_x - clearance.x) / CELL), round((goal_y - clearance.y) / CELL)
    low_i, low_j = max(goal_i - reach, 0), max(goal_j - reach, 0)
    near_goal = clearance.values[low_i : goal_i + reach + 1, low_j : goal_j + reach + 1].copy()
    costmap, solid = clearance.values, max(radius - _SOLID_DEPTH, _BESIDE_A_WALL)
    first_i, first_j = round(clearance.x / CELL), round(clearance.y / CELL)
    states, hazards = cells.states[first_i:, first_j:], cells.hazards[first_i:, first_j:]
    for i in range(costmap.shape[0]):
        for j in range(costmap.shape[1]):
            cramped = 1 - (costmap[i, j] - turning_radius) / COMFORTABLE_GAP
            if cramped < 0.1:
                costmap[i, j] = 1.0 + hazards[i, j]
                continue
            # A box gives everything a wide berth: it sees round a corner in time, and keeps the room to turn. Any body
            # does so where it has not seen the floor, since what it has seen of an obstacle may not be all.
            unseen = _UNSEEN_COST * min(cramped, 1.0) ** 2 * (states[i, j] != FREE)
            berth = _BERTH_COST * cramped**2 * (turning_radius > radius)
            costmap[i, j] = slowness(costmap[i, j], radius, solid) + unseen + berth + hazards[i, j]
    for i in range(low_i, low_i + near_goal.shape[0]):
        for j in range(low_j, low_j + near_goal.shape[1]):
            distance = math.hypot(clearance.x + i * CELL - goal_x, clearance.y + j * CELL - goal_y)
            if distance < inside or (distance < radius + 0.1 and near_goal[i - low_i, j - low_j] >= _BESIDE_A_WALL):
                clearance.values[i, j] = min(clearance.values[i, j], 5.0)
    return clearance


@kernel
def within_object(clearance: Grid, goal_x: float, goal_y: float, tolerance: float) -> float:
    """Metres from a goal within which obstacles do not bar it. One on a table or shelf is reached from beside it."""
    return max(min(tolerance, 0.4), CELL) if sample(clearance, goal_x, goal_y) < CELL else CELL


@kernel
def _length(fields: list[Grid], slot: int, pose: Floats, goal: Floats) -> float:
    field, x, y, length = fields[slot], pose[0], pose[1], 0.0
    most = cost_at(field, x, y)  # Every metre costs at least 1.
    while length < most < np.inf and math.hypot(goal[0] - x, goal[1] - y) > 2 * CELL:
        dx, dy = downhill(field, x, y)
        x, y, length = x + dx * CELL / 2, y + dy * CELL / 2, length + CELL / 2
    return min(
        length + math.hypot(goal[0] - x, goal[1] - y), max(most, math.hypot(goal[0] - pose[0], goal[1] - pose[1]))
    )
