"""The labels of perception: how far the true floor is free along each of a camera's sightlines."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.grid import Grid, sample

_THINNEST = 0.03
"""Metres from an obstacle at which a sightline meets it. Any less, and it could slip between the grid's nodes."""


@kernel
def free_distances(grids: list[Grid], eyes: Floats, slopes: Floats, furthest: float) -> Floats:
    """Metres (N, S) ahead of each camera to the first obstacle in each sector, up to `furthest`.

    `grids` are the floors' distances, `eyes` (N, 3) the cameras' x, y and yaw, and `slopes` (N, S) the sectors'.
    """
    found = np.full(slopes.shape, furthest)
    for n in range(len(slopes)):
        grid, cos, sin, half = (
            grids[n],
            math.cos(eyes[n, 2]),
            math.sin(eyes[n, 2]),
            abs(slopes[n, 1] - slopes[n, 0]) / 2,
        )
        for sector, slope in enumerate(slopes[n]):
            ahead, stretch = 0.0, math.hypot(1, slope)
            while ahead < furthest:
                gap = sample(grid, eyes[n, 0] + ahead * (cos - slope * sin), eyes[n, 1] + ahead * (sin + slope * cos))
                reach = max(_THINNEST, half * ahead / stretch)
                if gap <= reach:
                    found[n, sector] = min(ahead + gap / stretch, furthest)
                    break
                ahead += max(gap - reach, 0.01) / stretch
    return found
