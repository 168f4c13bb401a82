"""How the robot likes to travel: wide of obstacles, and slowly where it cannot be.

A clearance grid holds the distance from each node to the nearest obstacle. A gap is that less the robot's radius.
"""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.eikonal import downhill
from navol.grid import Grid, sample

COMFORTABLE_GAP = 0.35
"""Metres of gap beyond which an obstacle costs nothing."""
_TIGHT_GAP = 0.06
_OVERLAP_SLOWNESS = 300.0
_SLOWEST_PACE = 0.35
_SUBSTEPS = 4


@kernel
def slowness(clearance: float, radius: float, solid: float) -> float:
    """Cost per metre. It stays finite down to a clearance of `solid`, so a robot pressed to a wall has a way out."""
    gap = clearance - radius
    if clearance < solid:
        return np.inf
    if gap < 0:  # The heart of a wall must cost more than a door that merely seems too narrow.
        return _OVERLAP_SLOWNESS * (1 + 9 * (gap / radius) ** 2)
    unease, squeeze = max(1 - gap / COMFORTABLE_GAP, 0.0), max(1 - gap / _TIGHT_GAP, 0.0)
    return 1 + 3 * unease * unease + 40 * squeeze * squeeze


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
    """Fill `out` (H, 2) with waypoints down a cost field. They close up in tight places and rest at the goal."""
    x, y = start[0], start[1]
    for waypoint in out:
        for _ in range(_SUBSTEPS):
            ease = min(max((sample(clearance, x, y) - radius) / 0.25, 0.0), 1.0)
            stride = spacing / _SUBSTEPS * (_SLOWEST_PACE + (1 - _SLOWEST_PACE) * ease)
            remaining = math.sqrt((goal[0] - x) ** 2 + (goal[1] - y) ** 2)
            if remaining < max(stride, 1.5 * field.cell):
                share = stride / max(remaining, stride)
                x, y = x + (goal[0] - x) * share, y + (goal[1] - y) * share
                continue
            dx, dy = downhill(field, x, y)
            # Averaging the two ends of the stride stops a zigzag along the floor of a narrow valley.
            next_dx, next_dy = downhill(field, x + stride * dx, y + stride * dy)
            if dx * next_dx + dy * next_dy > -0.5:
                dx, dy = (dx + next_dx) / 2, (dy + next_dy) / 2
            x, y = x + stride * dx, y + stride * dy
        waypoint[0], waypoint[1] = x, y
