"""Reads depth frames column by column: where the obstacles and drop-offs are, and how far the floor is free."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.robot.camera import pixel_slopes, rotation
from navol.types import TOO_CLOSE

POINT_FIELDS = 5
X, Y, LOW, HIGH, TRUST = range(POINT_FIELDS)
"""An obstacle point: its place in the robot's frame, the heights between which it was seen, and one of the levels
below. A drop-off has heights of 0.
"""
OVERHEAD, DARK, FAINT, SURE = range(4)
"""It is a wall that shows only above the robot's height, behind something lower; it is where a long stretch with no floor
begins, which may be a pit or a dark carpet; it may be noise; or it is none of those.
"""
COLUMN_FIELDS = 5
FLOOR_FROM, FLOOR_TO, NEAREST, OPEN_TO, KIND = range(COLUMN_FIELDS)
"""A column of pixels: the distances from the camera between which it shows free floor, that of its nearest obstacle,
that of the nearest pixel that might be one, and one of the kinds below. All distances are level.
"""
SEEING, EMPTY, BLOCKED = range(3)
"""It has some depth; it has none at all; or the camera says that something in it is too close to measure."""
POINTS_IN_A_COLUMN = 6
_DARK_FROM, _DARK_LENGTH = 1.5, 3.0
"""A stretch with no floor is avoided if it begins within the first, in metres, and is longer than the second."""
_HIGHEST_WALL = 1.8
"""Metres. Anything higher may be the lintel of a door."""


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
    step, top = band
    _, height, width = depth.shape
    for n in slots:
        frame, found, count = depth[n], points[n], 0
        eye_x, eye_y, eye_z, yaw, pitch, roll = eyes[n]
        axes, (left, up) = rotation(yaw, pitch, roll), pixel_slopes(intrinsics[n], width, height)
        for column in range(width):
            summary = columns[n, column]
            floor_from, floor_to, nearest, open_to = np.inf, 0.0, np.inf, np.inf
            base_x, base_y = axes[0, 0] + axes[0, 1] * left[column], axes[1, 0] + axes[1, 1] * left[column]
            base_z = axes[2, 0] + axes[2, 1] * left[column]
            known, missing, too_close, run, solid, last = 0, 0, 0, 0, 0, count + POINTS_IN_A_COLUMN
            on_floor, floor_row, wall, flat = False, 2 * height + 2, False, base_x * base_x + base_y * base_y
            sum_x = sum_y = sum_reach = low = high = 0.0
            for row in range(height - 1, -2, -1):
                obstacle, certain, x, y, z, reach = False, False, 0.0, 0.0, 0.0, 0.0
                if row >= 0:
                    distance, rise = 1.0 * frame[row, column], base_z + axes[2, 2] * up[row]
                    measured = distance > TOO_CLOSE
                    known, too_close = known + measured, too_close + (distance > 0 and not measured)
                    missing += distance == 0 and rise < 0
                    z, least = eye_z + distance * rise, step + slacks[n] * distance
                    if measured and z > top:
                        on_floor, hidden = False, min(open_to, nearest * nearest) < 0.8 * distance * distance * flat
                        if hidden and not wall and z < _HIGHEST_WALL and _is_upright(frame, row, column):
                            x, y = base_x + axes[0, 2] * up[row], base_y + axes[1, 2] * up[row]
                            x, y, wall = eye_x + distance * x, eye_y + distance * y, True
                            count = _keep(found, count, last, x, y, eye_z, eye_z, OVERHEAD, eye_x, eye_y)
                        continue
                    floor = measured and abs(z) < least
                    if measured and z >= least:
                        certain = _is_solid(frame, row, column, floor_row - row)
                        obstacle = certain or _is_upright(frame, row, column)
                        open_to = min(open_to, distance * distance * flat)
                    elif not floor and eye_z < -rise * edge_range:
                        if measured:
                            obstacle = _is_solid(frame, row, column, floor_row - row)
                        else:
                            obstacle = (
                                on_floor and distance == 0 and _is_void(frame, base_z, axes[2, 2], up, row, column)
                            )
                        distance, z = eye_z / -rise, 0.0  # Where this ray should have met the floor.
                    on_floor, floor_row = floor, row if floor else floor_row
                    x, y = distance * (base_x + axes[0, 2] * up[row]), distance * (base_y + axes[1, 2] * up[row])
                    if floor and not run and nearest == np.inf:
                        floor_from, floor_to = min(floor_from, x * x + y * y), x * x + y * y
                    if not obstacle:
                        continue
                    reach = math.sqrt(x * x + y * y)
                # An upright surface gives one point in many rows, and their mean has less of the camera's noise.
                if run and (row < 0 or abs(reach - sum_reach / run) > 0.015 + 0.012 * reach * reach):
                    nearest = min(nearest, sum_reach / run)
                    count = _keep(
                        found,
                        count,
                        last,
                        eye_x + sum_x / run,
                        eye_y + sum_y / run,
                        low,
                        high,
                        SURE if solid > 2 else FAINT,
                        eye_x,
                        eye_y,
                    )
                    run, solid, sum_x, sum_y, sum_reach = 0, 0, 0.0, 0.0, 0.0
                if obstacle:
                    solid += certain
                    low, high = (min(low, z), max(high, z)) if run else (z, z)
                    run, sum_x, sum_y, sum_reach = run + 1, sum_x + x, sum_y + y, sum_reach + reach
            summary[FLOOR_FROM], summary[FLOOR_TO], summary[NEAREST] = (
                math.sqrt(floor_from),
                math.sqrt(floor_to),
                nearest,
            )
            summary[OPEN_TO] = min(math.sqrt(open_to), nearest) if 4 * missing < height else 0.0
            summary[KIND] = BLOCKED if 8 * too_close >= height else SEEING if known > 1 else EMPTY
            if wary[n] and missing > 3 and known > 1 and nearest > _DARK_FROM:
                row, distance = _dark_stretch(frame, eye_z, base_z, axes[2, 2], up, column)
                if row == height - 1:
                    summary[KIND] = EMPTY
                elif row >= 0:
                    x, y = distance * (base_x + axes[0, 2] * up[row]), distance * (base_y + axes[1, 2] * up[row])
                    count = _keep(found, count, last, eye_x + x, eye_y + y, 0.0, 0.0, DARK, eye_x, eye_y)
                    summary[NEAREST] = math.hypot(x, y)
        counts[n] = count


@kernel
def _keep(
    points: Floats,
    count: int,
    limit: int,
    x: float,
    y: float,
    low: float,
    high: float,
    trust: int,
    eye_x: float,
    eye_y: float,
) -> int:
    """Append a point and return the new count. If its column has no room left, it replaces one that is further away."""
    place = count
    if count == limit:
        furthest = math.hypot(x - eye_x, y - eye_y)
        for other in range(limit - POINTS_IN_A_COLUMN, limit):
            reach = math.hypot(points[other, X] - eye_x, points[other, Y] - eye_y)
            if reach > furthest:
                furthest, place = reach, other
        if place == limit:
            return count
    points[place, X], points[place, Y], points[place, LOW], points[place, HIGH], points[place, TRUST] = (
        x,
        y,
        low,
        high,
        trust,
    )
    return min(count + 1, limit)


@kernel
def _at(frame: Floats, row: int, column: int) -> float:
    return frame[row, column] if 0 <= row < frame.shape[0] and 0 <= column < frame.shape[1] else 0.0


@kernel
def _tolerance(distance: float) -> float:
    """Metres by which the depths of neighbouring pixels on one surface may differ."""
    return 0.03 + distance * (0.01 + 0.014 * distance)


@kernel
def _is_solid(frame: Floats, row: int, column: int, rows_to_floor: int) -> bool:
    """Whether a pixel shows a surface, and is neither a false one nor a blend of the two sides of an edge.

    A blend lies just behind something nearer. The floor in front of an obstacle, `rows_to_floor` below, is no such thing.
    """
    here = frame[row, column]
    near = _tolerance(here)
    for down, right in ((0, -1), (0, 1), (-1, 0), (1, 0)):
        first, second = _at(frame, row + down, column + right), _at(frame, row + 2 * down, column + 2 * right)
        if down == 1 and rows_to_floor <= 2:
            first, second = first if rows_to_floor == 2 else here, here
        behind = 0 < first < here - near or 0 < second < here - 1.5 * near
        if behind and not continues(here, (first, second, _at(frame, row + 3 * down, column + 3 * right)), near):
            return False
    return _has_neighbour(frame, row, column)


@kernel
def _is_upright(frame: Floats, row: int, column: int) -> bool:
    """Whether a pixel is in the middle of five at one depth. So is a wall that is seen too obliquely to tell from a blend."""
    here, furthest = frame[row, column], 0.0
    for other in range(row - 2, row + 3):
        furthest = max(furthest, abs(_at(frame, other, column) - here))
    return furthest < 0.7 * _tolerance(here)


@kernel
def continues(here: float, line: tuple[float, float, float], near: float) -> bool:
    """Whether a reading and the three in a `line` beside it lie on one plane, whose inverse depth changes evenly."""
    first, second, third = line
    if min(line) <= TOO_CLOSE:
        return False
    return max(abs(2 / (1 / here + 1 / second) - first), abs(2 / (1 / first + 1 / third) - second)) < 0.6 * near


@kernel
def _has_neighbour(frame: Floats, row: int, column: int) -> bool:
    here = frame[row, column]
    near, alike = _tolerance(here), 0
    for i in range(row - 1, row + 2):
        for j in range(column - 1, column + 2):
            alike += abs(_at(frame, i, j) - here) < near
    return alike > 1


@kernel
def _dark_stretch(frame: Floats, eye_z: float, base: float, gain: float, up: Floats, column: int) -> tuple[int, float]:
    """The row and the depth at which a column's floor goes missing for a long way, or a row of -1."""
    first = -1
    for row in range(len(up) - 1, -1, -1):
        distance = eye_z / max(-(base + gain * up[row]), 1e-3)
        if frame[row, column] != 0:
            first = -1
            if distance > _DARK_FROM:
                break
        elif first < 0 and distance < _DARK_FROM:
            first = row
        elif first >= 0 and distance > _DARK_LENGTH - eye_z / (base + gain * up[first]):
            return first, -eye_z / (base + gain * up[first])
    return -1, 0.0


@kernel
def _is_void(frame: Floats, base: float, gain: float, up: Floats, row: int, column: int) -> bool:
    """Whether depth is missing from this pixel up to the horizon, and across at least an eighth of the frame's width.

    Such a region is taken for a drop-off. A smaller one is only a hole in the depth frame. A ray of this column rises
    by `base + gain * up[row]`.
    """
    width = frame.shape[1]
    first = last = column
    while first > 0 and frame[row, first - 1] == 0:
        first -= 1
    while last < width - 1 and frame[row, last + 1] == 0:
        last += 1
    while row >= 0 and base + gain * up[row] < 0 and frame[row, column] == 0:
        row -= 1
    return (row < 0 or base + gain * up[row] >= 0) and last - first >= width // 8
