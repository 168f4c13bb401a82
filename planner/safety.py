"""The worth of one path, on any device."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.body import Body, body_gap
from navol.eikonal import cost_at
from navol.frames import wrap
from navol.grid import Grid

SAFE_GAP = 0.2
"""Metres of gap at which a path is wholly safe."""


@kernel
def judge_path(field: Grid, distances: Grid, body: Body, start: Floats, path: Floats, out: Floats) -> None:
    """Fill `out` (2 + H,) with the safety of a path (H, 2), its fall in cost-to-go, and the gap at each waypoint.

    Safety is the mean, over the waypoints, of the narrowest gap met so far: 1 for `SAFE_GAP` or more, 0 at a touch,
    and -1 from the first collision on. The fall is that up to the collision or the end. The body turns to face each
    stretch before it drives it.
    """
    x, y, yaw, narrowest, total = start[0], start[1], start[2], SAFE_GAP, 0.0
    before = cost_at(field, x, y)
    for h in range(len(path)):
        dx, dy = path[h, 0] - x, path[h, 1] - y
        length = math.sqrt(dx * dx + dy * dy)
        turn = wrap(math.atan2(dy, dx) - yaw) if length > distances.cell / 2 and body[0] > 0 else 0.0
        turns = int(abs(turn) * (body[0] + body[1]) / distances.cell)
        checks = int(length / distances.cell) + 1
        for check in range(turns + checks if narrowest >= 0 else 0):
            share = 0.0 if check < turns else 1 / checks
            gap = body_gap(
                distances, body, x + share * dx, y + share * dy, yaw + turn * min((check + 1) / (turns + 1), 1.0)
            )
            if gap < 0:
                narrowest = -SAFE_GAP
                break
            x, y = x + share * dx, y + share * dy
            # The robot cannot help where it starts, so only a collision counts before the first waypoint.
            narrowest = min(narrowest, gap) if h else narrowest
        yaw, total = yaw + turn, total + narrowest
        out[2 + h] = body_gap(distances, body, path[h, 0], path[h, 1], yaw)
    after = cost_at(field, x, y)
    out[0], out[1] = total / SAFE_GAP / len(path), before - after if max(before, after) < np.inf else 0.0
