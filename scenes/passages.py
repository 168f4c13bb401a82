"""Where a rectangular robot can go, expressed as a clearance grid for a planner that assumes a disc.

The robot can turn on the spot wherever its circumscribed circle fits. Through anything narrower it can only go
straight, from one such place to another. So it can pass a door that is little wider than itself, but not a corner in
which it cannot turn.
"""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.grid import Grid
from navol.types import Footprint

_SLOPES = 32
"""The number of directions per quarter turn in which straight passages are searched for."""
_RUN_UP = 0.6
"""How far a straight passage extends into the open at each end, in metres, so that the robot lines up with it."""
_SIDE_GAP_FACTOR = 0.6
"""Only this share of a gap beside the robot is counted, since a small heading error uses the gap up."""


def clearance_for(distances: Grid, footprint: Footprint) -> Grid:
    """Return the grid to plan on. Each value is the footprint's radius plus the room that the robot has to spare."""
    if footprint.half_width == footprint.radius:
        return distances
    values, run_up = distances.values, round(_RUN_UP / distances.cell)
    fits, turns = values >= footprint.half_width, values >= footprint.radius
    runs = _straight_runs(fits, turns, run_up) | _straight_runs(fits.T.copy(), turns.T.copy(), run_up).T
    on_a_run = footprint.radius + _SIDE_GAP_FACTOR * (values - footprint.half_width)
    widened: Floats = np.where(runs, np.maximum(values, on_a_run), values)
    return distances._replace(values=np.ascontiguousarray(widened, np.float32))


@kernel
def _straight_runs(fits: Bools, turns: Bools, run_up: int) -> Bools:
    """Return a mask of the straight lines along which the robot `fits` between two places where it `turns`.

    Only lines within 45 degrees of the second axis are tried. Each is extended by `run_up` nodes at both ends.
    """
    rows, columns = fits.shape
    runs = np.zeros((rows, columns), np.bool_)
    for slope in np.linspace(-1, 1, _SLOPES + 1):
        shifts = np.rint(slope * np.arange(columns)).astype(np.int64)
        reach = math.ceil(run_up / math.hypot(1, slope))
        for line in range(-shifts.max(), rows - shifts.min()):
            last_open = -1
            for j in range(columns):
                i = line + shifts[j]
                if not (0 <= i < rows and fits[i, j]):
                    last_open = -1
                elif turns[i, j]:
                    if 0 <= last_open < j - 1:
                        for k in range(max(last_open - reach, 0), min(j + reach + 1, columns)):
                            row = line + shifts[k]
                            if 0 <= row < rows and (last_open < k < j or turns[row, k]):
                                runs[row, k] = True
                    last_open = j
    return runs
