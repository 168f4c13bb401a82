"""A coarse picture of the occupancy grid about each robot, for a network that is given no route."""

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.frames import frame_of, point_to_world
from navol.grid import Grid, sample
from navol.mapping import cells

SIDE, CELL = 40, 0.3
"""Its cells along each side, and their size in metres."""
PLACES = (np.arange(SIDE) - (SIDE - 1) / 2) * CELL
"""Metres ahead of the robot of each row, and to its left of each column."""
UNKNOWN, FREE, OCCUPIED = range(3)
_REACH = 0.2
"""Metres within which an obstacle occupies a cell. A wall then has no holes, and a door keeps a free cell."""


@kernel
def local_maps(grids: cells.Cells, poses: Floats) -> Array:
    """States (N, SIDE, SIDE) for robots at `poses` on their grids."""
    maps = np.empty((len(poses), SIDE, SIDE), np.uint8)
    for n in range(len(poses)):
        frame, states = frame_of(poses[n, 0], poses[n, 1], poses[n, 2]), grids.states[n]
        clearance = Grid(grids.clearance[n], 0.0, 0.0, cells.CELL)
        for row in range(SIDE):
            for column in range(SIDE):
                x, y = point_to_world(frame, PLACES[row], PLACES[column])
                known = UNKNOWN if cells.state_at(states, x, y) == cells.UNKNOWN else FREE
                inside = min(x, y) > 0 and max(x, y) < (cells.SIZE - 1) * cells.CELL
                maps[n, row, column] = OCCUPIED if inside and sample(clearance, x, y) < _REACH else known
    return maps
