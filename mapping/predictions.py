"""Writes what the perception network predicts into occupancy grids.

For each sector of the `ground_view` it gives the chance that the nearest obstacle is within each of `DISTANCES`. Its
points have a state of their own, since depth sees through glass and would wipe them.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, point_gap
from navol.frames import Frame, frame_of, point_to_robot, point_to_world
from navol.mapping import depth_points as seen
from navol.mapping.cells import (
    CELL,
    CLEAR,
    EVIDENCE,
    FREE,
    FULL_EVIDENCE,
    PREDICTED,
    SEEN_FROM,
    SIZE,
    UNIT,
    Cells,
    cells_of,
    doubt,
    points_around,
    position,
    remember,
)
from navol.mapping.ground_view import DISTANCES

_FIRST, _STEP = float(DISTANCES[0]), math.log(DISTANCES[1] / DISTANCES[0])
_RANGE, _FREE_RANGE = 3.5, 2.5
"""Metres ahead up to which obstacles, and free floor, are believed."""
_CAUTION = 0.4
"""The quantile at which an obstacle is put."""
_ALWAYS = 1.3
"""Metres within which an obstacle is put on the map however uncertain its distance is."""
_SPREAD = 1.3
"""Further away, the greatest ratio between the quantiles `_LOW` and `_HIGH`."""
_LOW, _HIGH = 0.15, 0.85


@kernel
def _quantile(chances: Floats, share: float) -> float:
    """The distance within which the obstacle is with that chance."""
    k = 0
    while k < len(chances) - 1 and chances[k] < share:
        k += 1
    before = chances[k - 1] if k else 0.0
    return _FIRST * math.exp(_STEP * (k - 0.5 + (share - before) / max(chances[k] - before, 1e-6)))


@kernel
def predicted_points(
    slots: Array,
    chances: Floats,
    slopes: Floats,
    eyes: Floats,
    measured: tuple[Floats, float],
    has_depth: Bools,
    points: Floats,
    counts: Array,
    free: Floats,
) -> None:
    """Fill `points` (N, S, 5), their `counts`, and the metres ahead (N, S) for which each sector is surely `free`.

    `measured` are the `nearest_points` of the other sensors, and their span. Those are the more exact, so a point is
    left out if they show anything about as near. Beside depth, only what is nearly certain is added.
    """
    nearest, span = measured
    bins = nearest.shape[1]
    for n in slots:
        frame, count = frame_of(eyes[n, 0], eyes[n, 1], eyes[n, 3]), 0
        for sector, slope in enumerate(slopes[n]):
            low, ahead = _quantile(chances[n, sector], _LOW), _quantile(chances[n, sector], _CAUTION)
            high, free[n, sector] = _quantile(chances[n, sector], _HIGH), low
            certain = high < _SPREAD * low
            if ahead > _RANGE or not (certain or (ahead < _ALWAYS and not has_depth[n])):
                continue
            x, y = point_to_world(frame, ahead, slope * ahead)
            place = min(max(int((math.atan2(y, x) / span + 0.5) * bins), 0), bins - 1)
            if nearest[n, max(place - 2, 0) : place + 3, 0].min() > 1.25 * math.hypot(x, y) + 0.15:
                points[n, count, seen.X], points[n, count, seen.Y] = x, y
                points[n, count, seen.TRUST], count = seen.SURE if certain else seen.FAINT, count + 1
        counts[n] = count


@kernel
def add_predictions(
    grids: Cells,
    slots: Array,
    poses: Floats,
    eyes: Floats,
    view: tuple[Floats, Floats],
    found: tuple[Floats, Array, Floats],
    has_depth: Bools,
    body: Body,
) -> None:
    """`view` has the slopes of the sectors and the nearest floor in view. `found` is what `predicted_points` fills."""
    (slopes, nearest), (points, counts, free) = view, found
    for n in slots:
        cells, frame = cells_of(grids, n), frame_of(poses[n, 0], poses[n, 1], poses[n, 2])
        x, y = point_to_world(frame, eyes[n, 0], eyes[n, 1])
        eye = frame_of(x, y, poses[n, 2] + eyes[n, 3])
        _clear(cells, eye, slopes[n], free[n], nearest[n])
        for point in points[n, : counts[n]]:
            if point_gap(body, point[seen.X], point[seen.Y]) > 0:
                u, v = point_to_world(frame, point[seen.X], point[seen.Y])
                _add(cells, eye, u, v, point[seen.TRUST] == seen.SURE)
        if not has_depth[n]:
            _mark_free(cells.states, eye, slopes[n], free[n], nearest[n])


@kernel
def _add(cells: Cells, eye: Frame, x: float, y: float, certain: bool) -> None:
    """Each sighting adds evidence. A point moves only for a look that is both certain and about as near as its own."""
    i, j, ahead = int(x / CELL), int(y / CELL), point_to_robot(eye, x, y)[0]
    if not (0 <= i < SIZE and 0 <= j < SIZE):
        return
    known = cells.states[i, j] == PREDICTED
    evidence = min(known * cells.details[i, j, EVIDENCE] + 2, FULL_EVIDENCE)
    if not known or (certain and ahead < cells.details[i, j, SEEN_FROM] * UNIT):
        remember(cells, x, y, 0.0, 0.0, PREDICTED, eye[0], eye[1])
    if cells.states[i, j] == PREDICTED:
        cells.details[i, j, EVIDENCE] = evidence


@kernel
def _clear(cells: Cells, eye: Frame, slopes: Floats, free: Floats, nearest: float) -> None:
    """Take evidence from the points that are seen past.

    Nearer than the nearest floor in view, a low thing may have dropped out of the frame. A point there is doubted only
    from as far as it was seen.
    """
    width, (x, y) = slopes[0] - slopes[1], point_to_world(eye, _RANGE / 2, 0.0)
    for i, j in points_around(cells.states, x, y, _RANGE):
        if cells.states[i, j] != PREDICTED:
            continue
        ahead, aside = point_to_robot(eye, *position(cells.details, i, j))
        reach, seen_from = math.hypot(ahead, aside), cells.details[i, j, SEEN_FROM] * UNIT
        if ahead < _FIRST or (ahead < nearest and reach < 0.9 * seen_from):
            continue
        sector, around = round((slopes[0] - aside / ahead) / width), max(round(0.03 / (ahead * width)), 1)
        if (
            0 <= sector < len(slopes)
            and free[max(sector - around, 0) : sector + around + 1].min() > 1.02 * ahead + 0.02
        ):
            doubt(cells, i, j, 1 if reach > 1.2 * seen_from + 0.5 else 2)


@kernel
def _mark_free(states: Array, eye: Frame, slopes: Floats, free: Floats, nearest: float) -> None:
    width, (x, y) = slopes[0] - slopes[1], point_to_world(eye, _FREE_RANGE / 2, 0.0)
    middle_i, middle_j, side = int(x / CELL), int(y / CELL), int(0.75 * _FREE_RANGE / CELL)
    for i in range(middle_i - side, middle_i + side + 1):
        for j in range(middle_j - side, middle_j + side + 1):
            ahead, aside = point_to_robot(eye, (i + 0.5) * CELL, (j + 0.5) * CELL)
            if 0 < ahead < _FREE_RANGE and states[np.uint32(i), np.uint32(j)] < FREE:
                sector = round((slopes[0] - aside / ahead) / width)
                if 0 <= sector < len(slopes) and ahead < free[sector]:
                    states[i, j] = FREE if ahead >= nearest else CLEAR
