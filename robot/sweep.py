"""Whether a body that moves stays clear of obstacle points. Everything is in the frame of the robot as it stands."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.body import Body, point_gap
from navol.frames import frame_of, point_to_robot, wrap

MARGIN = 0.03
"""Metres that a slow robot keeps from everything."""
_LEAST_MARGIN = 0.012


@kernel
def nearby(points: Floats, body: Body, reach: float) -> tuple[Floats, float]:
    """The points within `reach` of the body, each as x, y and its gap (P, 3), and the margin to keep from them.

    A robot that is already nearer to something than `MARGIN` may go on as near, or it could never get past.
    """
    kept, count, margin = np.empty((len(points), 3)), 0, MARGIN
    for k in range(len(points)):
        gap = point_gap(body, points[k, 0], points[k, 1])
        if gap < reach:
            kept[count, 0], kept[count, 1], kept[count, 2] = points[k, 0], points[k, 1], gap
            count, margin = count + 1, min(margin, gap)
    return kept[:count], max(margin, _LEAST_MARGIN)


@kernel
def slack(points: Floats, body: Body, x: float, y: float, yaw: float, margin: float) -> float:
    """Metres by which a body at a pose is further from `nearby` points than it must be. Below 0 it is too near.

    It must keep `margin` from each, or as much as it has now if that is less. So it can always move away.
    """
    frame, least = frame_of(x, y, yaw), 1.0
    for k in range(len(points)):
        ahead, aside = point_to_robot(frame, points[k, 0], points[k, 1])
        least = min(least, point_gap(body, ahead, aside) - min(points[k, 2], margin))
    return least + 1e-5


@kernel
def path_slacks(paths: Floats, obstacles: Floats, body: Body, lengths: Floats) -> Floats:
    """The least `slack` (N, K) of bodies that turn to face paths (N, K, H, 2) and follow them for `lengths` (N,)."""
    slacks = np.ones(paths.shape[:2])
    for n in range(len(paths)):
        points, margin = nearby(obstacles[n], body, lengths[n] + body[0] + MARGIN)
        for k in range(paths.shape[1] if len(points) else 0):
            slacks[n, k] = _along(paths[n, k], points, body, lengths[n], margin)
    return slacks


@kernel
def _along(path: Floats, points: Floats, body: Body, length: float, margin: float) -> float:
    x = y = yaw = 0.0
    least, turns = 1.0, body[0] + body[1] > 0
    for k in range(len(path)):
        ahead = path[min(k + 1, len(path) - 1)]
        if turns and math.hypot(ahead[0] - x, ahead[1] - y) > 0.02:
            turn = wrap(math.atan2(ahead[1] - y, ahead[0] - x) - yaw)
            parts = int(abs(turn) / 0.15) + 1
            for _ in range(parts):
                yaw += turn / parts
                least = min(least, slack(points, body, x, y, yaw, margin))
        dx, dy = path[k, 0] - x, path[k, 1] - y
        stride = math.sqrt(dx * dx + dy * dy)
        parts = int(min(stride, length) / 0.11) + 1
        for _ in range(parts):
            share = min(length / (stride + 1e-9), 1.0) / parts
            x, y = x + share * dx, y + share * dy
            least = min(least, slack(points, body, x, y, yaw, margin))
        length -= stride
        if not length > 0:
            break
    return least
