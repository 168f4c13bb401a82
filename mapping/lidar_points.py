"""Reads a lidar's scans: which returns are obstacles, and which come from the robot itself, the floor or an edge."""

import math

from navol.arrays import Array, Floats, kernel
from navol.body import Body, point_gap
from navol.mapping.depth_points import FAINT, HIGH, LOW, SURE, TRUST, X, Y
from navol.mapping.pixels import continues
from navol.types import TOO_CLOSE

_OWN_BODY = 0.015
"""Metres outside the footprint within which a return may still be the robot's own, given a lidar's noise."""


@kernel
def read_scans(
    slots: Array,
    ranges: Floats,
    angles: Floats,
    mount: tuple[float, float, float],
    limits: tuple[float, float],
    tilts: Floats,
    step: float,
    body: Body,
    points: Floats,
    counts: Array,
) -> None:
    """Fill `points` (N, B, 5) and their `counts` (N,) from `ranges` (N, B), and zero the ranges that mean nothing.

    `angles` (B,) are in the robot's frame, `mount` is the lidar's x, y and height, and `limits` are the least and the
    greatest range of an obstacle. `tilts` (N, 2) are the pitch and roll of each robot.
    """
    (eye_x, eye_y, eye_z), (near, far) = mount, limits
    beams = len(angles)
    for n in slots:
        scan, count = ranges[n].copy(), 0
        for beam in range(beams):
            here = 1.0 * scan[beam]
            if here == 0 or here >= far:
                continue
            cos, sin = math.cos(angles[beam]), math.sin(angles[beam])
            reach = max(here, near) if here <= TOO_CLOSE else here
            x, y = eye_x + reach * cos, eye_y + reach * sin
            on_floor = eye_z + reach * (tilts[n, 1] * sin - tilts[n, 0] * cos) < step <= eye_z
            alike = 0.04 + 2 * here * (angles[1] - angles[0])
            before, after = scan[beam - 1], scan[(beam + 1) % beams]
            paired = abs(before - here) < alike or abs(after - here) < alike
            way = -1 if before < after else 1
            line = scan[(beam + way) % beams], scan[(beam + 2 * way) % beams], scan[(beam + 3 * way) % beams]
            between = not paired and TOO_CLOSE < min(before, after) < here < max(before, after)
            if point_gap(body, x, y) < _OWN_BODY or on_floor or (between and not continues(here, line, alike)):
                ranges[n, beam] = 0.0
                continue
            point = points[n, count]
            point[X], point[Y], point[LOW], point[HIGH], point[TRUST] = x, y, eye_z, eye_z, SURE if paired else FAINT
            count += 1
        counts[n] = count
