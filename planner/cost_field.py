"""Cost-to-go and distance-to-go fields on the ground-truth floor."""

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
"""Metres from the goal to the edge of a field's window, at first. It is doubled when a route needs more room."""
FINE_STRIDE, COARSE_STRIDE = 0.5, 2.0
"""Step lengths for `route_length`, in cells: for a geodesic, and for a training label."""


def distance_field(floor: Floor, goal: Point, reach: float) -> Grid:
    """Return each node's distance to `goal` for the robot's body, in metres, for routes of up to `reach` metres."""
    clearance = window(floor.clearance, *goal, reach + 0.5)
    passable = np.where(clearance.values >= floor.footprint.radius, np.float32(1), np.float32(math.inf))
    return march(clearance._replace(values=passable), *goal, math.inf, *goal)


@kernel
def route_length(field: Grid, goal: Point, start: Point, cells: float) -> float:
    """Return the length in metres of the route from `start` down `field` to `goal`, in steps of `cells` grid cells.

    This is more accurate than a distance field's own value, which is up to 4% too long around corners.
    """
    x, y = start
    stride = cells * field.cell
    walked = 0.0
    bound = cost_at(field, x, y)
    while walked < bound < np.inf:
        remaining = math.hypot(goal[0] - x, goal[1] - y)
        if remaining < 2 * field.cell:
            return min(walked + remaining, bound)
        dx, dy = downhill(field, x, y)
        x, y = x + stride * dx, y + stride * dy
        walked += stride
    return bound


def geodesics(floor: Floor, goal: Point, starts: Sequence[Point]) -> Floats:
    """Return the length in metres of the shortest route from each start to `goal`: infinite if there is no route."""
    reach = max(_FIRST_REACH, *(math.dist(start, goal) + 1 for start in starts))
    while True:
        field = distance_field(floor, goal, reach)
        lengths = np.array([route_length(field, goal, start, FINE_STRIDE) for start in starts])
        if lengths.max() <= reach or field.values.shape == floor.clearance.values.shape:
            return lengths
        reach *= 2


class Target(NamedTuple):
    """The floor, the goal and the window size (`reach`, in metres) that define one of the expert's cost fields.

    A field covers only a window around its goal, so the time to solve it does not grow with the building.
    """

    floor: Floor
    goal: Point
    reach: float = _FIRST_REACH

    @property
    def clearance(self) -> Grid:
        """The part of the floor's clearance grid that is inside the window. It is a view, not a copy."""
        return view(self.floor.clearance, *self.goal, self.reach)

    @property
    def solid(self) -> float:
        """The clearance in metres below which a node is a wall. All nodes around a robot in contact have more."""
        return min(self.floor.footprint.half_width, self.floor.footprint.half_length) - 1.5 * self.floor.clearance.cell
