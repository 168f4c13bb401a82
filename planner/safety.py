"""Scores one path for safety and progress. The same kernel runs on the CPU and on a GPU."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.body import Body, body_gap
from navol.eikonal import cost_at
from navol.frames import wrap
from navol.grid import Grid

SAFE_GAP = 0.2
"""The gap between the body and obstacles, in metres, at which a path counts as fully safe."""
SAFETY, PROGRESS, FIRST_GAP = range(3)
"""Indices into the scores that `judge_path` writes."""


@kernel
def judge_path(field: Grid, distances: Grid, body: Body, start: Floats, path: Floats, out: Floats) -> None:
    """Fill `out` (2 + H,) with the safety of a path (H, 2), its progress, and the gap in metres at each waypoint.

    Safety is the mean, over the waypoints, of the narrowest gap so far: 1 for `SAFE_GAP` or more, 0 when touching, and
    -1 from the first collision on. Progress is the decrease in cost-to-go up to the first collision, or to the end of
    the path. The body turns to face each segment before it drives along it.
    """
    x, y, yaw = start[0], start[1], start[2]
    half_length, half_width, _ = body
    narrowest = SAFE_GAP
    total = 0.0
    before = cost_at(field, x, y)
    for h in range(len(path)):
        dx, dy = path[h, 0] - x, path[h, 1] - y
        length = math.sqrt(dx * dx + dy * dy)
        turn = wrap(math.atan2(dy, dx) - yaw) if length > distances.cell / 2 and half_length > 0 else 0.0
        turns = int(abs(turn) * (half_length + half_width) / distances.cell)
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
            # The robot does not choose where it starts, so only a collision counts before the first waypoint.
            narrowest = min(narrowest, gap) if h else narrowest
        yaw, total = yaw + turn, total + narrowest
        out[FIRST_GAP + h] = body_gap(distances, body, path[h, 0], path[h, 1], yaw)
    after = cost_at(field, x, y)
    out[SAFETY] = total / SAFE_GAP / len(path)
    out[PROGRESS] = before - after if max(before, after) < np.inf else 0.0
