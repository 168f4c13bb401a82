"""Cost-to-go and distance-to-go on the true floor."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats, kernel
from navol.eikonal import cost_at, downhill, march
from navol.grid import Grid, window
from navol.robot.routing import to_slowness
from navol.scenes.floor import Floor

Point = tuple[float, float]
_FIRST_REACH = 18.0
_CACHE_BYTES = 128 << 20


def distance_field(floor: Floor, goal: Point, reach: float) -> Grid:
    """Distances to `goal` for the robot's body, along routes of up to `reach` metres."""
    clearance = window(floor.clearance, *goal, reach + 0.5)
    passable = np.where(clearance.values >= floor.footprint.radius, np.float32(1), np.float32(math.inf))
    return march(clearance._replace(values=passable), *goal, math.inf, *goal)


@kernel
def route_length(field: Grid, goal: Point, start: Point) -> float:
    """Walk down a distance field and measure the way. The field's own value runs up to 4% long round corners."""
    (x, y), stride, walked = start, field.cell / 2, 0.0
    bound = cost_at(field, x, y)
    while walked < bound < np.inf:
        remaining = math.hypot(goal[0] - x, goal[1] - y)
        if remaining < 2 * field.cell:
            return min(walked + remaining, bound)
        dx, dy = downhill(field, x, y)
        x, y, walked = x + stride * dx, y + stride * dy, walked + stride
    return bound


def geodesics(floor: Floor, goal: Point, starts: Sequence[Point]) -> Floats:
    """The shortest ways from `starts` to `goal`, in metres: infinite where there is none."""
    reach = max(_FIRST_REACH, *(math.dist(start, goal) + 1 for start in starts))
    while True:
        field = distance_field(floor, goal, reach)
        lengths = np.array([route_length(field, goal, start) for start in starts])
        if lengths.max() <= reach or field.values.shape == floor.clearance.values.shape:
            return lengths
        reach *= 2


class CostField(NamedTuple):
    costs: Grid
    reach: float
    """How far from the goal it was solved: infinite if that took in the whole floor."""


class FieldCache:
    """The expert's most recently used cost fields, bounded in bytes and in number.

    A field covers only a window around its goal, so that its price does not grow with the building.
    """

    def __init__(self) -> None:
        self._fields: OrderedDict[tuple[Floor, Point], CostField] = OrderedDict()
        self._bytes = 0

    def get(self, floor: Floor, goal: Point, reach: float = _FIRST_REACH) -> CostField:
        field = self._fields.pop((floor, goal), None)
        self._bytes -= field.costs.values.nbytes if field else 0
        if field is None or field.reach < reach:
            field = _solve(floor, goal, reach)
        while self._fields and (self._bytes > _CACHE_BYTES or len(self._fields) >= 64):
            self._bytes -= self._fields.popitem(last=False)[1].costs.values.nbytes
        self._fields[floor, goal] = field
        self._bytes += field.costs.values.nbytes
        return field


def _solve(floor: Floor, goal: Point, reach: float) -> CostField:
    radius = floor.footprint.radius
    solid = radius - 1.5 * floor.clearance.cell  # Every node around a robot in contact is still reached.
    slowness = to_slowness(window(floor.clearance, *goal, reach), radius, solid)
    whole = slowness.values.shape == floor.clearance.values.shape
    return CostField(march(slowness, *goal, math.inf, *goal), math.inf if whole else reach)
