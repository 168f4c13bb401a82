"""Where a rectangular robot can get to, in terms that a planner for discs understands.

It can turn on the spot wherever the circle round it fits. Through anything narrower it can only go straight, from one
such place to another. So it may take a door that is little wider than itself, but not a corner that it cannot turn in.
"""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.grid import Grid
from navol.types import Footprint

_SLOPES = 32
"""Directions in each quarter turn along which straight runs are looked for."""
_RUN_UP = 0.6
"""Metres by which a run reaches into the open at each end, which leads the robot to line up with it."""
_CAUTION = 0.6
"""What a gap beside the robot counts for, since a small error of heading uses it up."""


def clearance_for(distances: Grid, footprint: Footprint) -> Grid:
    """A grid that exceeds the footprint's radius by the room that the robot has to spare."""
    if footprint.half_width == footprint.radius:
        return distances
    values, run_up = distances.values, round(_RUN_UP / distances.cell)
    fits, turns = values >= footprint.half_width, values >= footprint.radius
    runs = _straight_runs(fits, turns, run_up) | _straight_runs(fits.T.copy(), turns.T.copy(), run_up).T
    on_a_run = footprint.radius + _CAUTION * (values - footprint.half_width)
    widened: Floats = np.where(runs, np.maximum(values, on_a_run), values)
    return distances._replace(values=np.ascontiguousarray(widened, np.float32))


@kernel
def _straight_runs(fits: Bools, turns: Bools, run_up: int) -> Bools:
    """The nodes on lines, within 45 degrees of the second axis, that fit all the way between two places to turn."""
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
