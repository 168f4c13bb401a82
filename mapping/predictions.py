"""Writes what the perception network predicts into occupancy grids.

For each sector of the `ground_view` it gives the chance that the nearest obstacle is within each of `DISTANCES`. One
frame is often wrong by a cell or two, so each cell adds up the chances that it is hit and that it is seen past. A cell
that is believed to be hit gets a point with a state of its own, since depth sees through glass and would wipe it.
"""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, point_gap
from navol.frames import Frame, frame_of, point_to_robot, point_to_world
from navol.grid import Grid, sample
from navol.mapping import depth_points as seen
from navol.mapping.cells import (
    CELL,
    CLEAR,
    FREE,
    PREDICTED,
    SEEN_FROM,
    UNIT,
    Cells,
    cells_of,
    forget,
    remember,
)
from navol.mapping.ground_view import DISTANCES
from navol.mapping.hazards import DOUBT_RANGE, changed_doubt, spread_doubts
from navol.robot.camera import YAW

BELIEFS = 3
_ON_THE_FLOOR, _TOO_NEAR, _DOUBT = range(BELIEFS)
"""A cell's sums, from frames that showed its floor and from those taken too near for that, and its doubt."""
_BOUNDS = (-60, 120), (-70, 90)
"""Of those sums. From too near, distances are guesses and low things do not show, so that undoes no strong belief."""
_WEIGHTS = 70.0, 35.0
_HIDDEN = 0.96
"""The chance that the floor is hidden, under which a hit that is too near for its floor to show is not believed."""
_SURPRISE = 2.0
"""How many times more a hit counts if it hides the floor, and nothing on the map explains that."""
_OCCUPIED, _GONE = 20, 5
_CAUTION, _CAUTION_RANGE = 0.3, 1.7
"""Being seen past counts that share less, well within so many metres. Further off, caution would close doorways."""
_SUSPICION = 12
"""Beside depth, the chance of being seen past is raised to this power.

What depth misses is rare, so a chance of a tenth is already a strong sign of glass. From too near, glass does not show.
"""
_WELL_BEYOND = 1.15
"""A cell is seen past only by a sector that goes this many times as far. A mount that is off scales all distances."""
_FULL_WEIGHT = 1.2
"""Metres beyond which a frame counts for less, with the square of the distance."""
_RANGE, _FREE_RANGE = 3.5, 2.5
"""Metres ahead up to which obstacles, and free floor, are believed."""
_FIRST, _STEP = float(DISTANCES[0]), math.log(DISTANCES[1] / DISTANCES[0])


@kernel
def _place(ahead: float) -> tuple[int, float]:
    """The last of a sector's chances that is for less than a distance, or -1, and the way from it to the next."""
    place = min(max(math.log(max(ahead, 0.01) / _FIRST) / _STEP + 0.5, 0.0), len(DISTANCES) - 1.001)
    return int(place) - 1, place - int(place)


@kernel
def predicted_points(
    slots: Array,
    chances: Floats,
    slopes: Floats,
    eyes: Floats,
    measured: tuple[Floats, float],
    points: Floats,
    counts: Array,
    sectors: Floats,
) -> None:
    """Fill `points` (N, S, 5) with the medians, their `counts`, and `sectors` (N, S, 2) with distances ahead.

    Those are the median, and how far the network is listened to. That is to well before the `measured` points of the
    other sensors, which are the more exact: their nearest points, with its span.
    """
    nearest, span = measured
    bins = nearest.shape[1]
    for n in slots:
        frame, count = frame_of(eyes[n, 0], eyes[n, 1], eyes[n, YAW]), 0
        for sector, slope in enumerate(slopes[n]):
            k = min(int(np.searchsorted(chances[n, sector], 0.5)), len(DISTANCES) - 1)
            before = chances[n, sector, k - 1] if k else 0.0
            ahead = _FIRST * math.exp(_STEP * (k - 0.5 + (0.5 - before) / max(chances[n, sector, k] - before, 1e-6)))
            x, y = point_to_world(frame, ahead, slope * ahead)
            place = min(max(int((math.atan2(y, x) / span + 0.5) * bins), 0), bins - 1)
            room = nearest[n, max(place - 2, 0) : place + 3, 0].min() - math.hypot(eyes[n, 0], eyes[n, 1])
            limit = min(0.8 * room / math.hypot(1, slope) - 0.12, _RANGE)
            sectors[n, sector, 0], sectors[n, sector, 1] = ahead, limit
            if ahead < limit:
                points[n, count, seen.X], points[n, count, seen.Y], points[n, count, seen.TRUST] = x, y, seen.FAINT
                count += 1
        counts[n] = count


class _Look(NamedTuple):
    """One robot's prediction."""

    eye: Frame
    """The camera's pose on the grid."""
    slopes: Floats
    nearest: float
    chances: Floats
    sectors: Floats
    has_depth: bool


@kernel
def add_predictions(
    grids: Cells,
    beliefs: Array,
    slots: Array,
    poses: Floats,
    eyes: Floats,
    view: tuple[Floats, Floats],
    found: tuple[Floats, Floats],
    has_depth: Bools,
    body: Body,
) -> None:
    """`view` has the sectors' slopes and the nearest floor in view. `found` has the chances, and the `sectors`."""
    for n in slots:
        frame = frame_of(poses[n, 0], poses[n, 1], poses[n, 2])
        x, y = point_to_world(frame, eyes[n, 0], eyes[n, 1])
        eye = frame_of(x, y, poses[n, 2] + eyes[n, YAW])
        look = _Look(eye, view[0][n], view[1][n], found[0][n], found[1][n], has_depth[n])
        _add(cells_of(grids, n), beliefs[n], look, frame, body)
        if not has_depth[n]:
            spread_doubts(cells_of(grids, n), beliefs[n, :, :, _DOUBT], x, y, body[1] + body[2])


@kernel
def _add(cells: Cells, beliefs: Array, look: _Look, frame: Frame, body: Body) -> None:
    (eye, slopes, nearest, _, sectors, has_depth), states = look, cells.states
    surprises = _surprises(cells.clearance, eye, slopes, nearest, sectors)
    middle_x, middle_y = point_to_world(eye, _RANGE / 2, 0.0)
    middle_i, middle_j, side = int(middle_x / CELL), int(middle_y / CELL), int(0.8 * _RANGE / CELL)
    for i in range(middle_i - side, middle_i + side + 1):
        for j in range(middle_j - side, middle_j + side + 1):
            ahead, aside = point_to_robot(eye, (i + 0.5) * CELL, (j + 0.5) * CELL)
            in_view = _FIRST < ahead < _RANGE and slopes[-1] * ahead < aside < slopes[0] * ahead
            if not in_view or (states[i, j] > FREE and states[i, j] != PREDICTED):
                continue
            had_point, kind = states[i, j] == PREDICTED, _ON_THE_FLOOR if ahead >= nearest else _TOO_NEAR
            if not had_point and beliefs[i, j, 0] + beliefs[i, j, 1] > _OCCUPIED:  # It was driven on, or forgotten.
                beliefs[i, j, 0] = beliefs[i, j, 1] = 0
            caution = min(max((_CAUTION_RANGE - ahead) / 0.6, 0.0), 1.0) * (not has_depth)
            hit, passed, sector = _evidence(look, ahead, aside, caution)
            weight = min((_FULL_WEIGHT / ahead) ** 2, 1.0)
            if kind == _ON_THE_FLOOR and ahead < DOUBT_RANGE and not has_depth:
                beliefs[i, j, _DOUBT] = changed_doubt(beliefs[i, j, _DOUBT], hit, passed, weight)
            if kind == _TOO_NEAR and surprises[sector] and hit > passed:
                hit, beliefs[i, j, _ON_THE_FLOOR] = _SURPRISE * hit, max(beliefs[i, j, _ON_THE_FLOOR], 0)
            against = (1 - _CAUTION * caution) * passed
            if has_depth:
                against = passed**_SUSPICION * (kind == _ON_THE_FLOOR)
            change = _WEIGHTS[kind] * weight * (hit - against)
            beliefs[i, j, kind] = min(max(beliefs[i, j, kind] + round(change), _BOUNDS[kind][0]), _BOUNDS[kind][1])
            belief = beliefs[i, j, 0] + beliefs[i, j, 1]
            if had_point:
                better = hit > 0.5 and kind == _ON_THE_FLOOR and ahead < 0.5 * cells.details[i, j, SEEN_FROM] * UNIT
                if belief >= _GONE and not better:
                    continue
                forget(cells, i, j)
            if belief > _OCCUPIED:
                x, y = point_to_world(eye, sectors[sector, 0], slopes[sector] * sectors[sector, 0])
                x, y = _into_cell(x, i), _into_cell(y, j)
                if point_gap(body, *point_to_robot(frame, x, y)) > 0:
                    remember(cells, x, y, 0.0, 0.0, PREDICTED, eye[0], eye[1])
            elif passed > 0.8 and ahead < _FREE_RANGE and states[i, j] < FREE and not has_depth:
                states[i, j] = FREE if kind == _ON_THE_FLOOR else CLEAR


@kernel
def _into_cell(metres: float, index: int) -> float:
    return min(max(metres, (index + 0.01) * CELL), (index + 0.99) * CELL)


@kernel
def _evidence(look: _Look, ahead: float, aside: float, caution: float) -> tuple[float, float, int]:
    """For a cell: the greatest chance that a sector ends in it, the least that one goes past it, and that sector."""
    _, slopes, nearest, chances, sectors, has_depth = look
    width = slopes[0] - slopes[1]
    middle, around = (slopes[0] - aside / ahead) / width + 0.5, 0.4 * CELL / (ahead * width)
    (near, near_share), (far, far_share) = _place(0.97 * ahead - 0.1), _place(ahead + 0.04)
    beyond = _place(_WELL_BEYOND * ahead + 0.04)[0] + 1
    hit, passed, best = 0.0, 1.0, int(middle)
    for k in range(max(int(middle - around), 0), min(int(middle + around) + 1, len(slopes))):
        before = (chances[k, near] if near >= 0 else 0.0) * (1 - near_share) + chances[k, near + 1] * near_share
        within = (chances[k, far] if far >= 0 else 0.0) * (1 - far_share) + chances[k, far + 1] * far_share
        passed = min(passed, 1 - chances[k, beyond])
        # An obstacle at an uncertain distance must be put somewhere, so the cells about its median count in full.
        ends = max(within - before, caution * within * min(max(3 * (0.7 - before), 0.0), 1.0))
        if ends <= hit or ahead >= sectors[k, 1]:
            continue
        # Beside depth, a guess from too near does more harm than good.
        if ahead >= nearest or (not has_depth and chances[k, _place(1.3 * nearest)[0]] > _HIDDEN):
            hit, best = ends, k
    return hit, passed, best


@kernel
def _surprises(clearance: Floats, eye: Frame, slopes: Floats, nearest: float, sectors: Floats) -> Bools:
    """Which sectors end before the floor comes into view, with nothing on the map so near."""
    grid, surprises = Grid(clearance, 0.0, 0.0, CELL), sectors[:, 0] < nearest
    for k in np.flatnonzero(surprises):
        ahead = _FIRST
        while surprises[k] and ahead < 1.4 * sectors[k, 0]:
            surprises[k] = sample(grid, *point_to_world(eye, ahead, slopes[k] * ahead)) > 0.8 * CELL
            ahead += 0.7 * CELL
    return surprises
