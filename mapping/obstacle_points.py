"""Converts depth frames to obstacle points on a grid, and those points to 360-degree range scans.

For each of N robots, `points` (N, SIZE, SIZE, 5) has at most one point per cell, stored as five bytes (see `_X`).
`clearances` (N, SIZE, SIZE) has each node's distance to the nearest point. It is capped at `max_clearance`, beyond
which obstacles do not affect routes. Poses are in metres from the grid's corner, and must be well inside the grid. Only
the robots in `slots` are processed.
"""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.robot.camera import pixel_rays

CELL = 0.1
SIZE = 512
"""Cells along each side."""
CHANNELS = 5
SCAN_BINS = 64
SCAN_RANGE = 6.0

_X, _Y, _HEIGHT, _SEEN_FROM, _MISSES_LEFT = range(CHANNELS)
"""The bytes of a point. `_X` and `_Y` are its position in 255ths of the cell, counted from 1, so 0 marks an empty cell.
`_HEIGHT` and `_SEEN_FROM`, the distance from which it was seen, are in steps of `_UNIT` metres. `_MISSES_LEFT` is how
many more frames must show free space there before the point is removed.
"""
_UNIT = 0.025
_MISSES_TO_FORGET = 3


@kernel
def integrate_depth(
    points: Array,
    clearances: Floats,
    slots: Array,
    eyes: Floats,
    depth: Floats,
    intrinsics: Floats,
    band: tuple[float, float],
    near: float,
    edge_range: float,
    max_clearance: float,
) -> None:
    """Add the obstacles and drop-offs in depth frames (N, H, W) to the grids, and remove points that are gone.

    `eyes` (N, 5) has the x, y, height, yaw and pitch of each camera. Obstacles are the points whose height is within
    `band`. `near` is the camera's least depth, and drop-offs are detected up to `edge_range` metres away.
    """
    step, top = band
    _, height, width = depth.shape
    nearest = np.empty(width)
    for n in slots:
        kept = points[n]
        clearance = clearances[n]
        x, y, camera_z, yaw, pitch = eyes[n]
        cos, sin = math.cos(yaw), math.sin(yaw)
        forward, left, up = pixel_rays(intrinsics[n], pitch, width, height)
        for column in range(width):
            on_floor, nearest[column] = False, 0.0 if height > 1 else np.inf
            count, sum_ahead, sum_aside = 0, 0.0, 0.0
            point_z = 0.0
            for row in range(height - 1, -2, -1):
                distance = 1.0 * depth[n, row, column] if row >= 0 else 0.0
                z = camera_z + distance * up[row]
                obstacle = distance > 0 and step <= z <= top
                if distance > 0 and nearest[column] == 0:  # A column with no depth at all may be blocked.
                    nearest[column] = np.inf
                unknown = distance == 0 and on_floor and row >= 0
                if camera_z < -up[row] * edge_range and (
                    z < -step or (unknown and _is_void(depth[n], up, row, column))
                ):
                    distance = camera_z / -up[row]  # A drop-off: mark where this ray should have met the floor.
                    z = 0.0
                    obstacle = True
                on_floor = not obstacle and distance > 0 and abs(z) < step
                ahead = distance * forward[row]
                # An upright surface gives one point in many rows, and their mean has less of the camera's noise.
                if count and (row < 0 or (obstacle and abs(ahead - sum_ahead / count) > 0.01 + 0.012 * ahead * ahead)):
                    far, aside = sum_ahead / count, sum_aside / count
                    nearest[column] = min(nearest[column], far)
                    remember(
                        kept,
                        clearance,
                        x + cos * far - sin * aside,
                        y + sin * far + cos * aside,
                        point_z,
                        x,
                        y,
                        max_clearance,
                    )
                    count, sum_ahead, sum_aside = 0, 0.0, 0.0
                if obstacle:
                    point_z = z if not count or abs(z - camera_z) < abs(point_z - camera_z) else point_z
                    count, sum_ahead, sum_aside = count + 1, sum_ahead + ahead, sum_aside + distance * left[column]
        _clear_free_space(kept, clearance, eyes[n], depth[n], intrinsics[n], nearest, near, max_clearance)


@kernel
def _is_void(depth: Floats, up: Floats, row: int, column: int) -> bool:
    """Whether depth is missing from this pixel up to the horizon, and across at least an eighth of the frame's width.

    Such a region is taken for a drop-off. A smaller one is only a hole in the depth frame.
    """
    width = depth.shape[1]
    first = last = column
    while first > 0 and depth[row, first - 1] == 0:
        first -= 1
    while last < width - 1 and depth[row, last + 1] == 0:
        last += 1
    while row >= 0 and up[row] < 0 and depth[row, column] == 0:
        row -= 1
    return (row < 0 or up[row] >= 0) and last - first >= width // 8


@kernel
def _clear_free_space(
    points: Array,
    clearance: Floats,
    camera_pose: Floats,
    depth: Floats,
    intrinsics: Floats,
    nearest: Floats,
    near: float,
    max_clearance: float,
) -> None:
    """Count a miss for each point where the frame shows free space, and remove the points that have no misses left.

    A point that was seen from much nearer than the camera is now is left alone.
    """
    x, y, camera_z, yaw, pitch = camera_pose
    fx, fy, cx, cy = intrinsics
    height, width = depth.shape
    cos, sin = math.cos(yaw), math.sin(yaw)
    reach = int(SCAN_RANGE / CELL)
    cos_pitch, sin_pitch = math.cos(pitch), math.sin(pitch)
    middle_i, middle_j = int((x + cos * SCAN_RANGE / 2) / CELL), int((y + sin * SCAN_RANGE / 2) / CELL)
    for i in range(max(middle_i - 3 * reach // 4, 0), min(middle_i + 3 * reach // 4, SIZE)):
        for j in range(max(middle_j - 3 * reach // 4, 0), min(middle_j + 3 * reach // 4, SIZE)):
            point = points[np.uint32(i), np.uint32(j)]
            if not point[_X]:
                continue
            dx, dy = _position(points, i, j)
            ahead, aside = cos * (dx - x) + sin * (dy - y), cos * (dy - y) - sin * (dx - x)
            rise = point[_HEIGHT] * _UNIT - camera_z
            distance = ahead * cos_pitch - rise * sin_pitch
            if distance < near + 0.1 or math.hypot(ahead, aside) > 1.2 * point[_SEEN_FROM] * _UNIT + 0.5:
                continue
            column, row = cx - fx * aside / distance, cy - fy * (ahead * sin_pitch + rise * cos_pitch) / distance
            if height == 1:  # A lidar sees only the points at its own height.
                row = 0 if abs(rise) <= _UNIT else -1
            if not (1 <= column < width - 1 and 0 <= row < height):
                continue
            margin, measured = 0.05 + 0.03 * distance, depth[int(row), int(column)]
            on_the_floor = point[_HEIGHT] == 0
            in_view = measured > distance - margin or (measured == 0 and not on_the_floor)
            beyond = min(nearest[int(column) - 1], nearest[int(column)], nearest[int(column) + 1])
            if in_view and beyond > ahead + margin:
                point[_MISSES_LEFT] = 0 if on_the_floor else point[_MISSES_LEFT] - 1
                if not point[_MISSES_LEFT]:
                    _forget(points, clearance, i, j, max_clearance)


@kernel
def _position(points: Array, i: int, j: int) -> tuple[float, float]:
    return (i + (points[i, j, _X] - 0.5) / 255) * CELL, (j + (points[i, j, _Y] - 0.5) / 255) * CELL


@kernel
def remember(
    points: Array, clearance: Floats, x: float, y: float, z: float, from_x: float, from_y: float, max_clearance: float
) -> None:
    """Store the point (x, y, z), seen from (from_x, from_y), unless its cell has a point as near to that viewpoint."""
    u, v = x / CELL, y / CELL
    if not (0 <= u < SIZE and 0 <= v < SIZE):
        return
    i, j = int(u), int(v)
    distance = math.sqrt((x - from_x) ** 2 + (y - from_y) ** 2)
    point, seen_from = points[i, j], min(int(distance / _UNIT), 255)
    if point[_X]:
        old_x, old_y = _position(points, i, j)
        old = math.sqrt((old_x - from_x) ** 2 + (old_y - from_y) ** 2)
        if old < distance + 0.015:
            if old > distance - 0.04:
                point[_MISSES_LEFT] = _MISSES_TO_FORGET
                if seen_from < 0.8 * point[_SEEN_FROM]:
                    point[_SEEN_FROM] = seen_from
                    _update_clearance(points, clearance, i, j, i, j, max_clearance)
            return
    point[_X] = 1 + int((u - i) * 255)
    point[_Y] = 1 + int((v - j) * 255)
    point[_HEIGHT] = min(round(z / _UNIT), 255)
    point[_SEEN_FROM], point[_MISSES_LEFT] = seen_from, _MISSES_TO_FORGET
    _update_clearance(points, clearance, i, j, i, j, max_clearance)


@kernel
def _forget(points: Array, clearance: Floats, i: int, j: int, max_clearance: float) -> None:
    reach = int(max_clearance / CELL)
    points[i, j] = 0
    clearance[max(i - reach, 0) : i + reach + 2, max(j - reach, 0) : j + reach + 2] = max_clearance
    for a in range(max(i - 2 * reach - 1, 0), min(i + 2 * reach + 2, SIZE)):
        for b in range(max(j - 2 * reach - 1, 0), min(j + 2 * reach + 2, SIZE)):
            if points[a, b, _X]:
                _update_clearance(points, clearance, a, b, i, j, max_clearance)


@kernel
def _update_clearance(
    points: Array, clearance: Floats, i: int, j: int, near_i: int, near_j: int, max_clearance: float
) -> None:
    """Lower the clearance of the nodes around (near_i, near_j) to their distance from the point in cell (i, j).

    A point that was seen only from far away may be misplaced. Its uncertainty is added to the distance, so that it does
    not block a doorway.
    """
    x, y = _position(points, i, j)
    reach = int(max_clearance / CELL)
    uncertainty = min(0.006 * (points[i, j, _SEEN_FROM] * _UNIT) ** 2, 0.08)
    for a in range(max(max(i, near_i) - reach, 0), min(min(i, near_i) + reach + 2, SIZE)):
        for b in range(max(max(j, near_j) - reach, 0), min(min(j, near_j) + reach + 2, SIZE)):
            clearance[a, b] = min(clearance[a, b], math.sqrt((a * CELL - x) ** 2 + (b * CELL - y) ** 2) + uncertainty)


@kernel
def scan(points: Array, slots: Array, poses: Floats) -> Floats:
    """Return ranges (N, SCAN_BINS) in metres, anticlockwise from straight behind each robot at `poses` (N, 3).

    A point fills all the bins that its cell covers.
    """
    scans = np.full((len(poses), SCAN_BINS), SCAN_RANGE, np.float32)
    reach, bins_per_radian = int(SCAN_RANGE / CELL), SCAN_BINS / math.tau
    for n in slots:
        kept = points[n]
        x, y = poses[n, 0], poses[n, 1]
        cos, sin = math.cos(poses[n, 2]), math.sin(poses[n, 2])
        for i in range(int(x / CELL) - reach, int(x / CELL) + reach + 1):
            for j in range(int(y / CELL) - reach, int(y / CELL) + reach + 1):
                if not kept[np.uint32(i), np.uint32(j), _X]:
                    continue
                dx, dy = _position(kept, i, j)
                dx, dy = dx - x, dy - y
                distance = math.sqrt(dx * dx + dy * dy)
                middle = (math.atan2(cos * dy - sin * dx, cos * dx + sin * dy) + math.pi) * bins_per_radian
                spread = 0.45 * CELL / max(distance, CELL) * bins_per_radian
                for k in range(math.floor(middle - spread), math.floor(middle + spread) + 1):
                    scans[n, k % SCAN_BINS] = min(scans[n, k % SCAN_BINS], distance)
    return scans
