"""Cost-to-go and distance-to-go on the true floor."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats, kernel
from navol.eikonal import cost_at, downhill, march
from navol.grid import Grid, view, window
from navol.scenes.floor import Floor

Point = tuple[float, float]
_FIRST_REACH = 18.0
ROUGH = 2.0
"""A stride, in cells, that measures the expert's routes well enough for a label."""


def distance_field(floor: Floor, goal: Point, reach: float) -> Grid:
    """Distances to `goal` for the robot's body, along routes of up to `reach` metres."""
    clearance = window(floor.clearance, *goal, reach + 0.5)
    passable = np.where(clearance.values >= floor.footprint.radius, np.float32(1), np.float32(math.inf))
    return march(clearance._replace(values=passable), *goal, math.inf, *goal)


@kernel
def route_length(field: Grid, goal: Point, start: Point, cells: float = 0.5) -> float:
    """Walk down a field in strides of some `cells`. A distance field's own value runs up to 4% long round corners."""
    (x, y), stride, walked = start, cells * field.cell, 0.0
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


class Target(NamedTuple):
    """What one of the expert's cost fields is solved for.

    A field covers only a window around its goal, so that its price does not grow with the building.
    """

    floor: Floor
    goal: Point
    reach: float = _FIRST_REACH

    @property
    def clearance(self) -> Grid:
        """The floor's within the window, not copied."""
        return view(self.floor.clearance, *self.goal, self.reach)

    @property
    def solid(self) -> float:
        """The clearance under which a node is a wall. Every node around a robot in contact has more."""
        return min(self.floor.footprint.half_width, self.floor.footprint.half_length) - 1.5 * self.floor.clearance.cell
