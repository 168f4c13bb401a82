"""The worth of one path, on any device."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.eikonal import cost_at
from navol.grid import Grid, sample

SAFE_GAP = 0.2
"""Metres of gap at which a path is wholly safe."""


@kernel
def judge_path(field: Grid, clearance: Grid, radius: float, start: Floats, path: Floats, out: Floats) -> None:
    """Fill `out` (2 + H,) with the safety of a path (H, 2), its fall in cost-to-go, and the gap at each waypoint.

    Safety is the mean, over the waypoints, of the narrowest gap met so far: 1 for `SAFE_GAP` or more, 0 at a touch,
    and -1 from the first collision on. The fall is that up to the collision or the end.
    """
    x, y, narrowest, total = start[0], start[1], SAFE_GAP, 0.0
    before = cost_at(field, x, y)
    for h in range(len(path)):
        dx, dy = path[h, 0] - x, path[h, 1] - y
        checks = int(math.sqrt(dx * dx + dy * dy) / clearance.cell) + 1
        for _ in range(checks if narrowest >= 0 else 0):
            gap = sample(clearance, x + dx / checks, y + dy / checks) - radius
            if gap < 0:
                narrowest = -SAFE_GAP
                break
            x, y = x + dx / checks, y + dy / checks
            # The robot cannot help where it starts, so only a collision counts before the first waypoint.
            narrowest = min(narrowest, gap) if h else narrowest
        total += narrowest
        out[2 + h] = sample(clearance, path[h, 0], path[h, 1]) - radius
    after = cost_at(field, x, y)
    out[0], out[1] = total / SAFE_GAP / len(path), before - after if max(before, after) < np.inf else 0.0
