"""The costmap, and paths on it: keep away from obstacles, and slow down where that is not possible.

A clearance grid has the distance from each node to the nearest obstacle. A gap is clearance minus the robot's radius.
"""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.eikonal import downhill
from navol.grid import Grid, sample

COMFORTABLE_GAP = 0.35
"""The gap in metres beyond which an obstacle adds no cost."""
_TIGHT_GAP = 0.06
_OVERLAP_SLOWNESS = 300.0
_SLOWEST_PACE = 0.35
_SUBSTEPS = 4


@kernel
def slowness(clearance: float, radius: float, solid: float) -> float:
    """Return the cost per metre at a node.

    It stays finite down to a clearance of `solid`, so that a robot that is pressed against a wall has a way out.
    """
    gap = clearance - radius
    if clearance < solid:
        return np.inf
    if gap < 0:  # The inside of a wall must cost more than a door that only seems too narrow.
        return _OVERLAP_SLOWNESS * (1 + 9 * (gap / radius) ** 2)
    near, tight = max(1 - gap / COMFORTABLE_GAP, 0.0), max(1 - gap / _TIGHT_GAP, 0.0)
    return 1 + 3 * near * near + 40 * tight * tight


@kernel
def to_slowness(clearance: Grid, radius: float, solid: float) -> Grid:
    """Turn a clearance grid into slowness, in place."""
    values = clearance.values.ravel()
    for node in range(len(values)):
        values[node] = slowness(values[node], radius, solid)
    return clearance


@kernel
def descend(
    field: Grid, clearance: Grid, radius: float, start: Floats, goal: Floats, spacing: float, out: Floats
) -> None:
    """Fill `out` (H, 2) with waypoints down a cost field from `start`, `spacing` metres apart in the world frame.

    In tight places the waypoints are closer together. Once the path reaches the goal, the rest stay there.
    """
    x, y = start[0], start[1]
    for waypoint in out:
        for _ in range(_SUBSTEPS):
            openness = min(max((sample(clearance, x, y) - radius) / 0.25, 0.0), 1.0)
            stride = spacing / _SUBSTEPS * (_SLOWEST_PACE + (1 - _SLOWEST_PACE) * openness)
            remaining = math.sqrt((goal[0] - x) ** 2 + (goal[1] - y) ** 2)
            if remaining < max(stride, 1.5 * field.cell):
                share = stride / max(remaining, stride)
                x, y = x + (goal[0] - x) * share, y + (goal[1] - y) * share
                continue
            dx, dy = downhill(field, x, y)
            # Averaging the two ends of the stride stops a zigzag in a narrow valley of the cost field.
            next_dx, next_dy = downhill(field, x + stride * dx, y + stride * dy)
            if dx * next_dx + dy * next_dy > -0.5:
                dx, dy = (dx + next_dx) / 2, (dy + next_dy) / 2
            x, y = x + stride * dx, y + stride * dy
        waypoint[0], waypoint[1] = x, y
