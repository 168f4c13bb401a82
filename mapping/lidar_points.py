"""Reads a lidar's scans: which returns are obstacles, and which come from the robot itself, the floor or an edge."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, point_gap
from navol.mapping.depth_points import FAINT, HIGH, LOW, SURE, TRUST, X, Y
from navol.mapping.pixels import continues
from navol.types import TOO_CLOSE

_OWN_BODY = 0.015
"""Metres outside the footprint within which a return may still be the robot's own, given a lidar's noise."""
_AHEAD = math.cos(math.radians(25))
_BLEND = -1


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
) -> Bools:
    """Fill `points` (N, B, 5) and their `counts` (N,) from `ranges` (N, B), and zero the ranges that mean nothing.

    `angles` (B,) are in the robot's frame, `mount` is the lidar's x, y and height, and `limits` are the least and the
    greatest range of an obstacle. `tilts` (N, 2) are the pitch and roll of each robot. Returns which lidars (N,) are
    covered: all that they show of the way ahead lies within the robot's own body.
    """
    (eye_x, eye_y, eye_z), (near, far) = mount, limits
    beams, covered = len(angles), np.zeros(len(ranges), np.bool_)
    for n in slots:
        scan, count, ahead, own_ahead = ranges[n].copy(), 0, 0, 0
        vanishing = ((scan >= near) & (scan < 1.15 * near)).any()
        for beam in range(beams):
            here, cos, sin = 1.0 * scan[beam], math.cos(angles[beam]), math.sin(angles[beam])
            reach, trust = near if here <= TOO_CLOSE else here, SURE
            if here == 0 and not (vanishing and _vanishes(scan, beam, near)):
                continue
            x, y = eye_x + reach * cos, eye_y + reach * sin
            own = point_gap(body, x, y) < _OWN_BODY
            ahead, own_ahead = ahead + (cos > _AHEAD and here > 0), own_ahead + (cos > _AHEAD and here > 0 and own)
            if here >= far:
                continue
            if here > TOO_CLOSE:
                trust = _trust(scan, beam, angles[1] - angles[0])
            on_floor = eye_z + reach * (tilts[n, 1] * sin - tilts[n, 0] * cos) < step <= eye_z
            if own or on_floor or trust == _BLEND:
                ranges[n, beam] = 0.0
                continue
            # Where no range can be measured, the nearest place is assumed at which something could be.
            while here <= TOO_CLOSE and point_gap(body, x - 0.01 * cos, y - 0.01 * sin) > _OWN_BODY and reach > 0.01:
                x, y, reach = x - 0.01 * cos, y - 0.01 * sin, reach - 0.01
            point = points[n, count]
            point[X], point[Y], point[LOW], point[HIGH], point[TRUST] = x, y, eye_z, eye_z, trust
            count += 1
        counts[n], covered[n] = count, 0 < ahead == own_ahead
    return covered


@kernel
def _trust(scan: Floats, beam: int, spacing: float) -> int:
    """`SURE` for a return with a neighbour like it, `_BLEND` for one between two surfaces, and otherwise `FAINT`."""
    beams, here = len(scan), 1.0 * scan[beam]
    before, after, alike = scan[beam - 1], scan[(beam + 1) % beams], 0.04 + 2 * here * spacing
    if abs(before - here) < alike or abs(after - here) < alike:
        return SURE
    way = -1 if before < after else 1
    line = scan[(beam + way) % beams], scan[(beam + 2 * way) % beams], scan[(beam + 3 * way) % beams]
    between = TOO_CLOSE < min(before, after) < here < max(before, after)
    return _BLEND if between and not continues(here, line, alike) else FAINT


@kernel
def _vanishes(scan: Floats, beam: int, near: float) -> bool:
    """Whether a beam is in a run of missing ones that begins where a surface comes within the least range."""
    beams, length, bounded = len(scan), 0, False
    for way in (-1, 1):
        steps = 1
        while steps < beams // 2 and scan[(beam + way * steps) % beams] == 0:
            steps += 1
        length, bounded = length + steps, bounded or near <= scan[(beam + way * steps) % beams] < 1.15 * near
    return bounded and length > 4
