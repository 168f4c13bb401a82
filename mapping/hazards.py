"""Places where the perception network has suspected something, but too faintly or briefly for a point on the map.

Most contacts of a robot that drives by colour are with such things. Taking them all for obstacles would close doors,
so they only add to the cost of a route: it goes round them where that is a short way, and else through.
"""

import math

from navol.arrays import Array, kernel
from navol.mapping.cells import CELL, Cells

DOUBT_RANGE = 2.0
"""Metres ahead up to which a frame changes a cell's doubt."""
_FULL_DOUBT, _RISE, _FALL = 120, 0.3, 0.15
_HARMLESS, _WORST = 6, 21
"""The doubts between which the cost rises from nothing to `_COST` for each metre."""
_COST = 5
_BERTH, _RAMP = 0.1, 0.2
"""The cost reaches so many metres beyond where the body would touch the cell, and fades over the last `_RAMP`."""
_FRINGE = 0.2
"""Metres from a point within which a doubt is only about where exactly that point is."""
_SIDE = round(1.5 * DOUBT_RANGE / CELL)


@kernel
def changed_doubt(doubt: int, hit: float, passed: float, weight: float) -> int:
    """A cell's doubt after a frame that gave those chances of hitting it and of seeing past it."""
    return int(doubt + weight * (_RISE * hit * (_FULL_DOUBT - doubt) - _FALL * passed * doubt))


@kernel
def spread_doubts(cells: Cells, doubts: Array, x: float, y: float, half_width: float) -> None:
    """Renew the hazards about a camera, for a body of that `half_width`."""
    hazards, reach, middle_i, middle_j = cells.hazards, half_width + _BERTH, int(x / CELL), int(y / CELL)
    around = int(reach / CELL) + 1
    hazards[middle_i - _SIDE : middle_i + _SIDE + 1, middle_j - _SIDE : middle_j + _SIDE + 1] = 0
    low_i, low_j, side = middle_i - _SIDE - around, middle_j - _SIDE - around, 2 * (_SIDE + around) + 1
    for i in range(max(low_i, around), min(low_i + side, len(hazards) - around - 1)):
        for j in range(max(low_j, around), min(low_j + side, len(hazards) - around - 1)):
            if doubts[i, j] <= _HARMLESS or cells.clearance[i, j] < _FRINGE:
                continue
            cost = _COST * min((doubts[i, j] - _HARMLESS) / (_WORST - _HARMLESS), 1.0)
            for a in range(i - around, i + around + 2):
                for b in range(j - around, j + around + 2):
                    distance = CELL * math.sqrt((a - i - 0.5) ** 2 + (b - j - 0.5) ** 2)
                    hazards[a, b] = max(hazards[a, b], int(cost * min((reach - distance) / _RAMP, 1.0) + 0.5))
