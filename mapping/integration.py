"""Writes what sensors show into occupancy grids: new obstacles, free floor, and obstacles that are seen to be gone.

`grids` holds the cells of N robots, and `poses` (N, 3) are in metres from the corner of each one's grid.
"""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.body import Body, point_gap
from navol.frames import Frame, frame_of, point_to_robot, point_to_world
from navol.grid import Grid, sample
from navol.mapping import depth_points as seen
from navol.mapping.cells import (
    CELL,
    CLEAR,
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
    UNKNOWN,
    Cells,
    cells_of,
    forget,
    points_around,
    position,
    remember,
    state_at,
)
from navol.robot.camera import pixel_slopes, rotation
from navol.types import TOO_CLOSE

BLIND_ZONE = 0.5
"""Metres of depth within which a missing reading may be something too close, whatever `near` a camera claims."""
_FURTHEST_GUESS = 1.5
"""Metres up to which an empty column is taken to hide something."""
_EDGE_ERROR = 0.08
"""Metres by which the floor may end before the first pixel or cell that lacks it."""
_FREE_RANGE = 3.0
"""Metres up to which floor is marked as free."""


@kernel
def _add_points(cells: Cells, frame: Frame, points: Floats, eye_x: float, eye_y: float, faint: int, body: Body) -> None:
    """`faint` is the state that faint points get, or `UNKNOWN` to leave them out."""
    for k in range(len(points)):
        ahead, aside, trust = points[k, seen.X], points[k, seen.Y], points[k, seen.TRUST]
        x, y = point_to_world(frame, ahead, aside)
        state = SEEN if trust == seen.SURE else faint if trust == seen.FAINT else GUESSED
        if state == GUESSED and state_at(cells.states, x, y) > (CLEAR if trust == seen.DARK else UNKNOWN):
            continue
        if trust == seen.DARK:
            share = _EDGE_ERROR / math.hypot(x - eye_x, y - eye_y)
            x, y = x + share * (eye_x - x), y + share * (eye_y - y)
        if state != UNKNOWN and point_gap(body, ahead, aside) > -0.02:
            remember(cells, x, y, points[k, seen.LOW], points[k, seen.HIGH], state, eye_x, eye_y)


@kernel
def _doubt(cells: Cells, i: int, j: int, weight: int) -> None:
    if cells.details[i, j, EVIDENCE] <= weight:
        forget(cells, i, j)
    else:
        cells.details[i, j, EVIDENCE] -= weight


@kernel
def _was_seen_nearer(details: Array, i: int, j: int, reach: float) -> bool:
    """Whether a point was seen from much less than `reach` metres, so that a look from there counts for less."""
    return reach > 1.2 * details[i, j, SEEN_FROM] * UNIT + 0.5


@kernel
def add_frames(
    grids: Cells,
    slots: Array,
    poses: Floats,
    depth: Floats,
    intrinsics: Floats,
    eyes: Floats,
    found: tuple[Floats, Array, Array, Floats],
    near: float,
    body: Body,
) -> None:
    """Add depth frames (N, H, W), with what was `found` in them: points, counts, faint points' states, columns."""
    points, counts, faint, columns = found
    for n in slots:
        cells, pose, eye = cells_of(grids, n), poses[n], eyes[n].copy()
        frame = frame_of(pose[0], pose[1], pose[2])
        eye[0], eye[1] = point_to_world(frame, eye[0], eye[1])
        eye[3] += pose[2]
        _clear_with_frame(cells, eye, depth[n], intrinsics[n], columns[n], max(near + 0.1, BLIND_ZONE))
        _add_points(cells, frame, points[n, : counts[n]], eye[0], eye[1], faint[n], body)
        _mark_free(cells.states, eye, depth.shape[1], intrinsics[n], columns[n])
        _guess_what_is_too_close(cells, frame, eyes[n], depth.shape[1], intrinsics[n], columns[n], near, body)


@kernel
def _mark_free(states: Array, eye: Floats, height: int, intrinsics: Floats, columns: Floats) -> None:
    """Mark the cells whose centres lie in front of the nearest obstacle in their column of the frame."""
    x, y, eye_z, yaw, pitch, _ = eye
    fx, fy, cx, cy = intrinsics
    frame, cos_pitch, drop = frame_of(x, y, yaw), math.cos(pitch), math.sin(pitch) * eye_z
    lowest = max(cos_pitch + math.sin(pitch) * (cy - height) / fy, 0.05)  # How far ahead the last row is at unit depth.
    middle_x, middle_y = point_to_world(frame, _FREE_RANGE / 2, 0.0)
    middle_i, middle_j, side = int(middle_x / CELL), int(middle_y / CELL), int(0.75 * _FREE_RANGE / CELL)
    for i in range(middle_i - side, middle_i + side + 1):
        for j in range(middle_j - side, middle_j + side + 1):
            ahead, aside = point_to_robot(frame, (i + 0.5) * CELL, (j + 0.5) * CELL)
            if ahead <= 0 or states[np.uint32(i), np.uint32(j)] >= FREE:
                continue
            u = cx - fx * aside / min(cos_pitch * ahead + drop, ahead / lowest)
            if 0 <= u < len(columns) and columns[int(u), seen.KIND] == seen.SEEING:
                reach, column = math.sqrt(ahead * ahead + aside * aside), int(u)
                if reach < columns[column, seen.OPEN_TO]:
                    floor = columns[column, seen.FLOOR_FROM] <= reach <= columns[column, seen.FLOOR_TO]
                    states[i, j] = FREE if floor else CLEAR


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
        further = _was_seen_nearer(details, i, j, reach)
        pixels = (high - low) * fy / distance
        if states[i, j] == GUESSED:
            gone = empty_columns and columns[column, seen.OPEN_TO] > reach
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
    cells: Cells, frame: Frame, eye: Floats, height: int, intrinsics: Floats, columns: Floats, near: float, body: Body
) -> None:
    """Where columns show nothing at all, put a point at the first unknown place before the floor should come into view.

    Something may be too close to measure there, or the floor may end. A narrow band of empty columns at the frame's
    edge is only where a stereo camera's two views do not overlap.
    """
    kinds, width, first = columns[:, seen.KIND], len(columns), 0
    fall = math.sin(eye[4]) + math.cos(eye[4]) * (height - intrinsics[3]) / intrinsics[1]
    unseen = max(near, BLIND_ZONE, eye[2] / max(fall, eye[2] / _FURTHEST_GUESS))
    for last in range(width + 1):
        if last < width and kinds[last] == kinds[first]:
            continue
        blocked, at_edge = kinds[first] == seen.BLOCKED, first == 0 or last == width
        if kinds[first] != seen.SEEING and last - first >= (2 if blocked else width / 7 if at_edge else width / 12):
            for left in pixel_slopes(intrinsics, width, 1)[0][first:last]:
                dx, dy = point_to_world(frame_of(0.0, 0.0, eye[3]), 1.0, left)
                _guess_along(cells, frame, eye, dx, dy, near if blocked else unseen, blocked, body)
        first = last


@kernel
def _guess_along(
    cells: Cells, frame: Frame, eye: Floats, dx: float, dy: float, reach: float, certain: bool, body: Body
) -> None:
    """If nothing known lies along a ray, in the robot's frame, up to a depth of `reach`, guess where something is."""
    clearance, first = Grid(cells.clearance, 0.0, 0.0, CELL), 0.0
    # A mere guess must leave the body room to turn away.
    outline = body if certain else (0.0, 0.0, math.hypot(body[0], body[1]) + body[2] + 0.04)
    while point_gap(outline, eye[0] + first * dx, eye[1] + first * dy) < 0.01:
        first += 0.01
    guess = first if certain else np.inf
    for distance in np.arange(0.0, max(reach, first) + 0.03, 0.03):
        x, y = point_to_world(frame, eye[0] + distance * dx, eye[1] + distance * dy)
        if not certain and sample(clearance, x, y) < 0.08:
            return
        if distance >= first and not CLEAR <= state_at(cells.states, x, y) <= FREE:
            guess = min(guess, max(distance - _EDGE_ERROR, first))
    if guess < np.inf:
        x, y = point_to_world(frame, eye[0] + guess * dx, eye[1] + guess * dy)
        remember(cells, x, y, eye[2], eye[2], GUESSED, frame[0], frame[1])


@kernel
def add_scans(
    grids: Cells,
    slots: Array,
    poses: Floats,
    ranges: Floats,
    angles: Floats,
    mount: tuple[float, float, float],
    found: tuple[Floats, Array, Array],
    shows_floor: bool,
    body: Body,
) -> None:
    """Add a lidar's scans (N, B). What they pass over counts as free floor only if the lidar `shows_floor`."""
    (points, counts, faint), beams, spacing = found, len(angles), angles[1] - angles[0]
    level, circle = round(mount[2] / UNIT), beams * spacing > math.tau - 1e-6
    for n in slots:
        cells, pose, scan = cells_of(grids, n), poses[n], ranges[n]
        states, details, frame = cells.states, cells.details, frame_of(pose[0], pose[1], pose[2])
        x, y = point_to_world(frame, mount[0], mount[1])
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
                _doubt(cells, i, j, 1 if _was_seen_nearer(details, i, j, reach) else 2)
        _add_points(cells, frame, points[n, : counts[n]], x, y, faint[n], body)
        passed_over, side = FREE if shows_floor else CLEAR, int(_FREE_RANGE / CELL)
        for i in range(int(x / CELL) - side, int(x / CELL) + side + 1):
            for j in range(int(y / CELL) - side, int(y / CELL) + side + 1):
                if states[np.uint32(i), np.uint32(j)] < passed_over:
                    dx, dy = (i + 0.5) * CELL - x, (j + 0.5) * CELL - y
                    beam = round((math.atan2(dy, dx) - pose[2] - angles[0]) % math.tau / spacing)
                    if (circle or beam < beams) and scan[beam % beams] ** 2 > dx * dx + dy * dy:
                        states[i, j] = passed_over
