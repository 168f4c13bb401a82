"""Tells the points that have long been on a map from those that a passer-by has just left there."""

import math

from navol.arrays import Array, Floats, kernel
from navol.mapping.cells import (
    AGE,
    CELL,
    GUESSED,
    HIGH,
    SCAN_RANGE,
    SEEN,
    SIZE,
    SUSPECTED,
    Cells,
    forget,
    points_around,
    position,
)

_TICK = 1 / 60
"""Seconds in a unit of a point's `AGE`."""
_OLD = round(1.1 / _TICK)
_TRAIL_WIDTH = 0.4
"""Metres to each side of a person's line."""


@kernel
def age_points(grids: Cells, slots: Array, poses: Floats, seconds: float) -> None:
    for n in slots:
        details = grids.details[n]
        for i, j in points_around(grids.states[n], poses[n, 0], poses[n, 1], SCAN_RANGE):
            details[i, j, AGE] = min(details[i, j, AGE] + max(round(seconds / _TICK), 1), _OLD)


@kernel
def is_on_a_fixture(states: Array, details: Array, x: float, y: float, within: float) -> bool:
    """Whether an old point lies within so many metres of a place on the grid."""
    for i in range(max(int((x - within) / CELL), 0), min(int((x + within) / CELL) + 1, SIZE)):
        for j in range(max(int((y - within) / CELL), 0), min(int((y + within) / CELL) + 1, SIZE)):
            if states[i, j] == SEEN and details[i, j, AGE] >= _OLD:
                u, v = position(details, i, j)
                if (u - x) ** 2 + (v - y) ** 2 < within * within:
                    return True
    return False


@kernel
def wipe_trail(cells: Cells, x: float, y: float, dx: float, dy: float) -> None:
    """Forget the young points beside the line from (x, y) along (dx, dy). An edge of the floor stays."""
    for i, j in points_around(cells.states, x + dx / 2, y + dy / 2, math.hypot(dx, dy) / 2 + _TRAIL_WIDTH):
        u, v = position(cells.details, i, j)
        share = min(max(((u - x) * dx + (v - y) * dy) / (dx * dx + dy * dy), 0.0), 1.0)
        beside = math.hypot(u - x - share * dx, v - y - share * dy) < _TRAIL_WIDTH
        young = cells.details[i, j, AGE] < _OLD and cells.details[i, j, HIGH] > 0
        if beside and young and SUSPECTED <= cells.states[i, j] <= GUESSED:
            forget(cells, i, j)
