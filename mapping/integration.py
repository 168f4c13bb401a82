"""Writes what sensors show into occupancy grids: new obstacles, free floor, and obstacles that are seen to be gone.

`grids` holds the cells of N robots, and `poses` (N, 3) are in metres from the corner of each one's grid.
"""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.body import Body, point_gap
from navol.grid import Grid, sample
from navol.mapping import depth_points as seen
from navol.mapping.cells import (
    CELL,
    EVIDENCE,
    FREE,
    GUESSED,
    HIGH,
    LOW,
    SCAN_RANGE,
    SEEN,
    SEEN_FROM,
    SUSPECTED,
    UNIT,
    Cells,
    cells_of,
    forget,
    mark_free,
    points_around,
    position,
    remember,
    state_at,
)
from navol.robot.camera import pixel_slopes, rotation
from navol.types import TOO_CLOSE

BLIND_ZONE = 0.5
"""Metres of depth within which a missing reading may be something too close, whatever `near` a camera claims."""
_FREE_RANGE = 3.0
"""Metres up to which floor is marked as free."""
_LIDAR_RAYS = 180
"""Beams that mark free floor."""


@kernel
def _placed(pose: Floats, x: float, y: float) -> tuple[float, float]:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return pose[0] + cos * x - sin * y, pose[1] + sin * x + cos * y


@kernel
def _add_points(cells: Cells, pose: Floats, points: Floats, eye_x: float, eye_y: float) -> None:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for k in range(len(points)):
        ahead, aside, state = points[k, seen.X], points[k, seen.Y], SEEN if points[k, seen.SURE] else SUSPECTED
        x, y = pose[0] + cos * ahead - sin * aside, pose[1] + sin * ahead + cos * aside
        remember(cells, x, y, points[k, seen.LOW], points[k, seen.HIGH], state, eye_x, eye_y)


@kernel
def _doubt(cells: Cells, i: int, j: int, weight: int) -> None:
    if cells.details[i, j, EVIDENCE] <= weight:
        forget(cells, i, j, FREE)
    else:
        cells.details[i, j, EVIDENCE] -= weight


@kernel
def add_frames(
    grids: Cells,
    slots: Array,
    poses: Floats,
    depth: Floats,
    intrinsics: Floats,
    eyes: Floats,
    found: tuple[Floats, Array, Floats],
    near: float,
    body: Body,
) -> None:
    """Add depth frames (N, H, W), with the points, counts and columns that were `found` in them."""
    points, counts, columns = found
    for n in slots:
        cells, pose, eye = cells_of(grids, n), poses[n], eyes[n].copy()
        eye[0], eye[1] = _placed(pose, eye[0], eye[1])
        eye[3] += pose[2]
        _clear_with_frame(cells, eye, depth[n], intrinsics[n], columns[n], max(near + 0.1, BLIND_ZONE))
        _add_points(cells, pose, points[n, : counts[n]], eye[0], eye[1])
        for column in columns[n, :: max(depth.shape[2] // 40, 1)]:
            if not math.isnan(column[seen.FROM_X]):
                x, y = _placed(pose, column[seen.FROM_X], column[seen.FROM_Y])
                to_x, to_y = _placed(pose, column[seen.TO_X], column[seen.TO_Y])
                mark_free(cells.states, x, y, to_x, to_y, _FREE_RANGE)
        _guess_what_is_too_close(cells, pose, eyes[n], intrinsics[n], columns[n, :, seen.KIND], near, body)


@kernel
def _clear_with_frame(
    cells: Cells, eye: Floats, depth: Floats, intrinsics: Floats, columns: Floats, blind_zone: float
) -> None:
    """Take evidence from each point where the frame shows free space."""
    x, y, eye_z, yaw, pitch, roll = eye
    fx, fy, cx, cy = intrinsics
    height, width = depth.shape
    states, details, axes = cells.states, cells.details, rotation(yaw, pitch, roll)
    middle_x, middle_y = x + math.cos(yaw) * SCAN_RANGE / 2, y + math.sin(yaw) * SCAN_RANGE / 2
    for i, j in points_around(states, middle_x, middle_y, 0.75 * SCAN_RANGE):
        if not SUSPECTED <= states[i, j] <= GUESSED:
            continue
        dx, dy = position(details, i, j)
        low, high = details[i, j, LOW] * UNIT, details[i, j, HIGH] * UNIT
        dx, dy, dz = dx - x, dy - y, min(max(eye_z, low), high) - eye_z
        distance = axes[0, 0] * dx + axes[1, 0] * dy + axes[2, 0] * dz
        if distance < 0.02:
            continue
        u = cx - fx * (axes[0, 1] * dx + axes[1, 1] * dy + axes[2, 1] * dz) / distance
        v = cy - fy * (axes[0, 2] * dx + axes[1, 2] * dy + axes[2, 2] * dz) / distance
        if states[i, j] == GUESSED:
            v = min(max(v, 0.0), height - 1.0)
        if not (1 <= u < width - 1 and 0 <= v < height):
            continue
        row, column, reach = int(v), int(u), math.sqrt(dx * dx + dy * dy)
        margin, measured = 0.03 + distance * (0.01 + 0.008 * distance), depth[row, column]
        empty_columns = through = True
        for other in range(column - 1, column + 2):
            empty_columns &= columns[other, seen.KIND] == seen.SEEING and columns[other, seen.NEAREST] > reach + margin
            through &= depth[row, other] > distance + margin
        further = reach > 1.2 * details[i, j, SEEN_FROM] * UNIT + 0.5
        pixels = (high - low) * fy / distance
        if states[i, j] == GUESSED:
            gone = empty_columns
        elif high == 0:  # A drop-off is gone only if there is floor.
            gone = empty_columns and measured > distance - margin and not further
        elif further and pixels < 2 and high < 0.2:  # From here it may be too low to show.
            gone = False
        elif measured == 0:
            gone = empty_columns and distance > blind_zone
        else:
            gone = measured > max(distance - margin, TOO_CLOSE) and (empty_columns or (through and pixels >= 3))
        if gone:
            _doubt(cells, i, j, 6 if high == 0 else 1 if further else 2)


@kernel
def _guess_what_is_too_close(
    cells: Cells, pose: Floats, eye: Floats, intrinsics: Floats, kinds: Floats, near: float, body: Body
) -> None:
    """Where columns show nothing at all, something may be too close to measure. Put a point at the first unknown place.

    A narrow band of empty columns at the frame's edge is only where a stereo camera's two views do not overlap.
    """
    width, first = len(kinds), 0
    for last in range(width + 1):
        if last < width and kinds[last] == kinds[first]:
            continue
        blocked, at_edge = kinds[first] == seen.BLOCKED, first == 0 or last == width
        if kinds[first] != seen.SEEING and last - first >= (2 if blocked else width / 5 if at_edge else width / 12):
            for left in pixel_slopes(intrinsics, width, 1)[0][first:last]:
                dx, dy = math.cos(eye[3]) - left * math.sin(eye[3]), math.sin(eye[3]) + left * math.cos(eye[3])
                _guess_along(cells, pose, eye, dx, dy, near if blocked else max(near, BLIND_ZONE), blocked, body)
        first = last


@kernel
def _guess_along(
    cells: Cells, pose: Floats, eye: Floats, dx: float, dy: float, reach: float, certain: bool, body: Body
) -> None:
    """If nothing known lies along a ray, in the robot's frame, up to a depth of `reach`, guess where something is."""
    clearance, first = Grid(cells.clearance, 0.0, 0.0, CELL), 0.0
    while point_gap(body, eye[0] + first * dx, eye[1] + first * dy) < (0.01 if certain else 0.05):
        first += 0.01
    guess = first if certain else np.inf
    for distance in np.arange(first, max(reach, first) + 0.03, 0.03):
        x, y = _placed(pose, eye[0] + distance * dx, eye[1] + distance * dy)
        if not certain and sample(clearance, x, y) < 0.08:
            return
        if state_at(cells.states, x, y) != FREE:
            guess = min(guess, distance)
    if guess < np.inf:
        x, y = _placed(pose, eye[0] + guess * dx, eye[1] + guess * dy)
        remember(cells, x, y, eye[2], eye[2], GUESSED, pose[0], pose[1])


@kernel
def add_scans(
    grids: Cells,
    slots: Array,
    poses: Floats,
    ranges: Floats,
    angles: Floats,
    mount: tuple[float, float, float],
    found: tuple[Floats, Array],
    shows_floor: bool,
) -> None:
    """Add a lidar's scans (N, B). What they pass over counts as free floor only if the lidar `shows_floor`."""
    (points, counts), beams, spacing = found, len(angles), angles[1] - angles[0]
    level, circle = round(mount[2] / UNIT), beams * spacing > math.tau - 1e-6
    for n in slots:
        cells, pose, scan = cells_of(grids, n), poses[n], ranges[n]
        states, details = cells.states, cells.details
        x, y = _placed(pose, mount[0], mount[1])
        for i, j in points_around(states, x, y, SCAN_RANGE):
            if not (states[i, j] <= SEEN and details[i, j, LOW] <= level <= details[i, j, HIGH]):
                continue
            dx, dy = position(details, i, j)
            reach = math.sqrt((dx - x) ** 2 + (dy - y) ** 2)
            beam = round((math.atan2(dy - y, dx - x) - pose[2] - angles[0]) % math.tau / spacing)
            around, passed = min(int(0.03 / (reach * spacing + 1e-9)) + 1, beams // 8), 0
            for other in range(beam - around, beam + around + 1):
                measured = scan[other % beams] if circle or 0 <= other < beams else TOO_CLOSE
                passed += 0 if measured == 0 else 1 if measured > reach + 0.04 + 0.01 * reach else -beams
            if passed > around:
                _doubt(cells, i, j, 1 if reach > 1.2 * details[i, j, SEEN_FROM] * UNIT + 0.5 else 2)
        _add_points(cells, pose, points[n, : counts[n]], x, y)
        if shows_floor:
            for beam in range(0, beams, max(beams // _LIDAR_RAYS, 1)):
                reach, angle = max(scan[beam] - CELL, 0.0), pose[2] + angles[beam]
                mark_free(states, x, y, x + reach * math.cos(angle), y + reach * math.sin(angle), _FREE_RANGE)
