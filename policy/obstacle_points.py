"""Depth frames to obstacle points on a grid, and those points to ranges all round.

For each of N robots, `points` (N, SIZE, SIZE, 2) has at most one point in a cell: its place in 255ths of the cell along
each axis, counted from 1, or zeros. `clearances` (N, SIZE, SIZE) has each node's distance to the nearest point, as far
out as routes care. Poses are in metres from the grid's corner, and must be more than `SCAN_RANGE` inside it.
"""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.robot.camera import pixel_rays
from navol.robot.routing import COMFORTABLE_GAP

CELL = 0.1
SIZE = 512
"""Cells along each side."""
SCAN_BINS = 64
SCAN_RANGE = 6.0


@kernel
def absorb(
    points: Array,
    clearances: Floats,
    poses: Floats,
    depth: Floats,
    intrinsics: Floats,
    mounts: Floats,
    stalled: Array,
    footprint: tuple[float, float, float],
    edge_range: float,
) -> None:
    """Remember the obstacles in each frame, the edges of the floor, and whatever holds a stalled robot back."""
    radius, step, top = footprint
    _, height, width = depth.shape
    for n in range(len(poses)):
        kept, clearance, x, y = points[n], clearances[n], poses[n, 0], poses[n, 1]
        cos, sin = math.cos(poses[n, 2]), math.sin(poses[n, 2])
        forward, left, up = pixel_rays(intrinsics[n], mounts[n, 1], width, height)
        for column in range(width):
            on_floor, last_ahead = False, -1.0
            for row in range(height - 1, -1, -1):
                distance = 1.0 * depth[n, row, column]
                z = mounts[n, 0] + distance * up[row]
                obstacle = distance > 0 and step <= z <= top
                void = distance == 0 and on_floor and _unknown_to_horizon(depth[n, :, column], up, row)
                if (z < -step or void) and mounts[n, 0] < -up[row] * edge_range:
                    distance, obstacle = mounts[n, 0] / -up[row], True  # Where this ray should have met the floor.
                on_floor = distance > 0 and abs(z) < step
                ahead, aside = distance * forward[row], distance * left[column]
                if obstacle and abs(ahead - last_ahead) > 0.01:  # An upright surface gives one point in many rows.
                    last_ahead = ahead
                    _remember(
                        kept, clearance, x + cos * ahead - sin * aside, y + sin * ahead + cos * aside, x, y, radius
                    )
        if stalled[n] and clearance[round(x / CELL), round(y / CELL)] > radius + 0.05:
            _remember(kept, clearance, x + cos * (radius + 0.01), y + sin * (radius + 0.01), x, y, radius)


@kernel
def _unknown_to_horizon(column: Floats, up: Floats, row: int) -> bool:
    """Whether nothing is seen from a row up to the horizon. If anything is, the row is just a hole in the picture."""
    while row >= 0 and up[row] < 0 and column[row] == 0:
        row -= 1
    return row < 0 or up[row] >= 0


@kernel
def _point(points: Array, i: int, j: int) -> tuple[float, float]:
    return (i + (points[i, j, 0] - 0.5) / 255) * CELL, (j + (points[i, j, 1] - 0.5) / 255) * CELL


@kernel
def _remember(
    points: Array, clearance: Floats, x: float, y: float, robot_x: float, robot_y: float, radius: float
) -> None:
    """Keep a point, unless its cell has one that is as near to the robot."""
    u, v = x / CELL, y / CELL
    if not (0 <= u < SIZE and 0 <= v < SIZE):
        return
    i, j = int(u), int(v)
    if points[i, j, 0]:
        old_x, old_y = _point(points, i, j)
        old = math.sqrt((old_x - robot_x) ** 2 + (old_y - robot_y) ** 2)
        if old < 0.015 + math.sqrt((x - robot_x) ** 2 + (y - robot_y) ** 2):
            return
    points[i, j, 0], points[i, j, 1] = 1 + int((u - i) * 255), 1 + int((v - j) * 255)
    reach = int((radius + COMFORTABLE_GAP) / CELL)
    for a in range(max(i - reach, 0), min(i + reach + 2, SIZE)):
        for b in range(max(j - reach, 0), min(j + reach + 2, SIZE)):
            clearance[a, b] = min(clearance[a, b], math.sqrt((a - u) ** 2 + (b - v) ** 2) * CELL)


@kernel
def scan(points: Array, poses: Floats) -> Floats:
    """Ranges (N, SCAN_BINS), anticlockwise from dead astern. A point fills the bins that its cell covers."""
    scans = np.full((len(poses), SCAN_BINS), SCAN_RANGE, np.float32)
    reach, bins_per_radian = int(SCAN_RANGE / CELL), SCAN_BINS / math.tau
    for n in range(len(poses)):
        kept, x, y = points[n], poses[n, 0], poses[n, 1]
        cos, sin = math.cos(poses[n, 2]), math.sin(poses[n, 2])
        for i in range(int(x / CELL) - reach, int(x / CELL) + reach + 1):
            for j in range(int(y / CELL) - reach, int(y / CELL) + reach + 1):
                if not kept[np.uint32(i), np.uint32(j), 0]:
                    continue
                dx, dy = _point(kept, i, j)
                dx, dy = dx - x, dy - y
                distance = math.sqrt(dx * dx + dy * dy)
                middle = (math.atan2(cos * dy - sin * dx, cos * dx + sin * dy) + math.pi) * bins_per_radian
                spread = 0.45 * CELL / max(distance, CELL) * bins_per_radian
                for k in range(math.floor(middle - spread), math.floor(middle + spread) + 1):
                    scans[n, k % SCAN_BINS] = min(scans[n, k % SCAN_BINS], distance)
    return scans
