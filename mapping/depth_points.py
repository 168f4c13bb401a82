"""Reads depth frames column by column: where the obstacles and drop-offs are, and how far the floor is free."""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.mapping.pixels import (
    ABOVE,
    BELOW,
    BORDER,
    CLOSE,
    FLOOR,
    IN_THE_WAY,
    MISSING,
    is_solid,
    is_upright,
    sort_pixels,
)
from navol.robot.camera import HEIGHT, PITCH, ROLL, YAW, pixel_slopes, rotation

POINT_FIELDS = 5
X, Y, LOW, HIGH, TRUST = range(POINT_FIELDS)
"""An obstacle point: its place in the robot's frame, the heights between which it was seen, and one of the levels
below. A drop-off has heights of 0.
"""
OVERHEAD, DARK, FAINT, SURE = range(4)
"""`OVERHEAD` is a wall that shows only above the robot's height, behind something lower. `DARK` is where a long
stretch with no floor begins, which may be a pit or a dark carpet. A `FAINT` point may be noise.
"""
COLUMN_FIELDS = 5
FLOOR_FROM, FLOOR_TO, NEAREST, OPEN_TO, KIND = range(COLUMN_FIELDS)
"""A column of pixels: the distances from the camera between which it shows free floor, that of its nearest obstacle,
that of the nearest pixel that might be one, and one of the kinds below. All distances are level.
"""
SEEING, EMPTY, BLOCKED = range(3)
"""It has some depth; it has none at all; or the camera says that something in it is too close to measure."""
POINTS_IN_A_COLUMN = 6
_DARK_FROM, _DARK_LENGTH, _DARK_LENGTH_TO_A_WALL = 1.5, 3.0, 1.0
"""Metres. A stretch with no floor is avoided if it begins this near and is this long, or that long up to a wall."""
_ABOVE_THE_LENS = 0.02
"""Metres. A robot is at least this much taller than its camera's height, whatever its footprint says."""
_HIGHEST_WALL = 1.8
"""Metres. Anything higher may be the lintel of a door."""


class _Rays(NamedTuple):
    """The rays of one column, in the robot's frame: at unit depth, `middle` plus `upward` times the row's slope."""

    eye: tuple[float, float, float]
    middle: tuple[float, float, float]
    upward: tuple[float, float, float]


@kernel
def read_frames(
    slots: Array,
    depth: Floats,
    intrinsics: Floats,
    eyes: Floats,
    slacks: Floats,
    band: tuple[float, float],
    edge_range: float,
    wary: Bools,
    points: Floats,
    counts: Array,
    columns: Floats,
) -> None:
    """Fill `points` (N, P, 5), their `counts` (N,) and `columns` (N, W, 5) from frames (N, H, W).

    `eyes` (N, 6) are the cameras' poses on their robots, whose tilt may be wrong by `slacks` (N,) radians. An obstacle
    is anything at a height within `band`. Drop-offs are looked for up to `edge_range` metres away.
    `DARK` points are made only for robots that are `wary` (N,).
    """
    _, height, width = depth.shape
    for n in slots:
        axes, (left, up) = (
            rotation(eyes[n, YAW], eyes[n, PITCH], eyes[n, ROLL]),
            pixel_slopes(intrinsics[n], width, height),
        )
        rises = axes[2, 0] + axes[2, 1] * left, axes[2, 2] * up
        heights = band[0], max(band[1], eyes[n, HEIGHT] + _ABOVE_THE_LENS)
        frame, kinds = sort_pixels(depth[n], rises, eyes[n, HEIGHT], heights, slacks[n])
        eye, upward, found, count = (
            (eyes[n, 0], eyes[n, 1], eyes[n, HEIGHT]),
            (axes[0, 2], axes[1, 2], axes[2, 2]),
            points[n],
            0,
        )
        for column in range(width):
            middle = axes[0, 0] + axes[0, 1] * left[column], axes[1, 0] + axes[1, 1] * left[column], rises[0][column]
            rays, room = _Rays(eye, middle, upward), found[count : count + POINTS_IN_A_COLUMN]
            count += _read_column(
                frame, kinds, column + BORDER, rays, up, edge_range, wary[n], room, columns[n, column]
            )
        counts[n] = count


@kernel
def _ray(rays: _Rays, slope: float) -> tuple[float, float, float]:
    middle, upward = rays.middle, rays.upward
    return middle[0] + slope * upward[0], middle[1] + slope * upward[1], middle[2] + slope * upward[2]


@kernel
def _read_column(
    frame: Floats,
    kinds: Array,
    i: int,
    rays: _Rays,
    up: Floats,
    edge_range: float,
    wary: bool,
    points: Floats,
    summary: Floats,
) -> int:
    """Go up column `i` of a frame from `sort_pixels`, and fill its `summary`. Returns the number of its `points`."""
    height, eye_z = len(up), rays.eye[2]
    floor_from, floor_to, nearest, open_to = np.inf, 0.0, np.inf, np.inf  # All squared.
    count = measured = missing = too_close = 0
    has_wall = floor_lost = False
    # An upright surface gives one point in many rows, and their mean has less of the camera's noise.
    run = solid = 0
    sum_x = sum_y = sum_reach = low = high = 0.0
    for row in range(height - 1, -1, -1):
        j = row + BORDER
        kind, distance, (dx, dy, dz) = kinds[i, j], 1.0 * frame[i, j], _ray(rays, up[row])
        measured, missing, too_close = (
            measured + (kind > CLOSE),
            missing + (kind == MISSING and dz < 0),
            too_close + (kind == CLOSE),
        )
        z, squared, certain = eye_z + distance * dz, distance * distance * (dx * dx + dy * dy), False
        floor_lost |= kind == MISSING and dz < 0 and not (run or count)
        if kind == FLOOR:
            if not (run or count) and (not floor_lost or _is_level(frame, i, row, up, eye_z)):
                floor_from, floor_to, floor_lost = min(floor_from, squared), squared, False
            continue
        if kind == ABOVE:
            if not has_wall and open_to < 0.8 * squared and z < _HIGHEST_WALL and is_upright(frame, i, j):
                count, has_wall = _keep(points, count, rays, distance * dx, distance * dy, eye_z, eye_z, OVERHEAD), True
            continue
        if kind == IN_THE_WAY:
            open_to, certain = min(open_to, squared), is_solid(frame, kinds, i, j)
            if not (certain or is_upright(frame, i, j)):
                continue
        elif eye_z < -dz * edge_range and _is_drop_off(frame, kinds, i, j, rays, up):
            distance, z = eye_z / -dz, 0.0  # Where this ray should have met the floor.
            squared = distance * distance * (dx * dx + dy * dy)
        else:
            continue
        reach, nearest = math.sqrt(squared), min(nearest, squared)
        if run and abs(reach * run - sum_reach) > run * (0.015 + 0.012 * squared):
            count = _keep(points, count, rays, sum_x / run, sum_y / run, low, high, _trust(solid, high))
            run, solid, sum_x, sum_y, sum_reach = 0, 0, 0.0, 0.0, 0.0
        low, high = (min(low, z), max(high, z)) if run else (z, z)
        run, solid, sum_x, sum_y, sum_reach = (
            run + 1,
            solid + certain,
            sum_x + distance * dx,
            sum_y + distance * dy,
            sum_reach + reach,
        )
    if run:
        count = _keep(points, count, rays, sum_x / run, sum_y / run, low, high, _trust(solid, high))

    summary[KIND] = BLOCKED if 8 * too_close >= height else SEEING if measured > 1 else EMPTY
    if wary and missing > 3 and summary[KIND] == SEEING and nearest > _DARK_FROM**2:
        row = _dark_stretch(frame, kinds, i, rays, up)
        if row == height - 1:
            summary[KIND] = EMPTY
        elif row >= 0:
            dx, dy, dz = _ray(rays, up[row])
            x, y = dx * eye_z / -dz, dy * eye_z / -dz
            count, nearest = _keep(points, count, rays, x, y, 0.0, 0.0, DARK), x * x + y * y
    summary[FLOOR_FROM], summary[FLOOR_TO], summary[NEAREST] = (
        math.sqrt(floor_from),
        math.sqrt(floor_to),
        math.sqrt(nearest),
    )
    # With much of the column missing, something too close to measure may be in it. And where the floor goes missing and
    # does not come back, there may be a stairwell.
    open_to = min(open_to, nearest, floor_to if floor_lost else np.inf)
    summary[OPEN_TO] = math.sqrt(open_to) if 4 * missing < height else 0.0
    return count


@kernel
def _trust(solid: int, high: float) -> int:
    """For a point that has this many solid pixels, and was seen up to that height."""
    return SURE if solid > 2 or high == 0 else FAINT


@kernel
def _keep(points: Floats, count: int, rays: _Rays, x: float, y: float, low: float, high: float, trust: int) -> int:
    """Append a point, given from the camera, and return the new count. With no room, it replaces a further one."""
    place, (eye_x, eye_y, _) = count, rays.eye
    if count == len(points):
        furthest = math.hypot(x, y)
        for other in range(count):
            reach = math.hypot(points[other, X] - eye_x, points[other, Y] - eye_y)
            if reach > furthest:
                furthest, place = reach, other
    if place < len(points):
        points[place, X], points[place, Y], points[place, TRUST] = eye_x + x, eye_y + y, trust
        points[place, LOW], points[place, HIGH] = low, high
    return min(count + 1, len(points))


@kernel
def _is_drop_off(frame: Floats, kinds: Array, i: int, j: int, rays: _Rays, up: Floats) -> bool:
    """Whether a pixel lies below the floor, or the floor ends there and nothing follows up to the horizon.

    Depth must then be missing across an eighth of the frame's width. Anything smaller is only a hole in the frame.
    """
    if kinds[i, j] != MISSING or kinds[i, j + 1] != FLOOR:
        return kinds[i, j] == BELOW and is_solid(frame, kinds, i, j)
    for row in range(j - BORDER, -1, -1):
        if _ray(rays, up[row])[2] >= 0:
            break
        if kinds[i, row + BORDER] != MISSING:
            return False
    first = last = i
    while first > BORDER and kinds[first - 1, j] == MISSING:
        first -= 1
    while last < len(kinds) - BORDER - 1 and kinds[last + 1, j] == MISSING:
        last += 1
    return last - first >= (len(kinds) - 2 * BORDER) // 8


@kernel
def _is_level(frame: Floats, i: int, row: int, up: Floats, eye_z: float) -> bool:
    """Whether a pixel at the floor's height is floor, and not the foot of a wall: the one above it is further away."""
    here, above = frame[i, row + BORDER], frame[i, row + BORDER - 1]
    return row > 0 and above - here > 0.4 * here * here * (up[row - 1] - up[row]) / eye_z


@kernel
def _dark_stretch(frame: Floats, kinds: Array, i: int, rays: _Rays, up: Floats) -> int:
    """The row at which a column's floor goes missing for a long way, or -1."""
    first, begins, length, eye_z = -1, 0.0, 0.0, rays.eye[2]
    for row in range(len(up) - 1, -1, -1):
        distance = eye_z / max(-_ray(rays, up[row])[2], 1e-3)
        if kinds[i, row + BORDER] != MISSING:
            if length > _DARK_LENGTH_TO_A_WALL and not _is_level(frame, i, row, up, eye_z):
                return first
            first, length = -1, 0.0
        elif first < 0 and distance < _DARK_FROM:
            first, begins = row, distance
        elif first >= 0:
            length = distance - begins
            if length > _DARK_LENGTH:
                return first
    return -1
