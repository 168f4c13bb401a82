"""The cells of one robot's occupancy grid, and the kernels that write and read them.

An occupied cell holds one point, the place in it that is nearest to the robot, so distances are finer than the cells.
Positions are in metres from the grid's corner, and the robot must be well inside the grid.
"""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.body import Body, point_gap
from navol.frames import frame_of, point_to_robot

CELL = 0.1
SIZE = 512
"""Cells along each side."""
SCAN_BINS = 64
SCAN_RANGE = 6.0

UNKNOWN, CLEAR, FREE, SUSPECTED, SEEN, GUESSED, PREDICTED, FELT, IMPASSABLE = range(9)
"""The states of a cell. Those from `SEEN` on are occupied.

`FREE` floor was seen or driven on. A `CLEAR` cell was only looked over, so it may hide something low. A `SUSPECTED`
point has been seen only once, by a pixel or two. A `GUESSED` one stands for what the sensors only hint at, such as
something too close to measure. A `PREDICTED` one is the perception network's, and a `FELT` one was bumped into.
`IMPASSABLE` closes a gap that the body did not get through: routes avoid it, but there is nothing there to hit.
"""
DETAILS = 7
_X, _Y, LOW, HIGH, SEEN_FROM, EVIDENCE, AGE = range(DETAILS)
"""The bytes of a point. `_X` and `_Y` are its place in 256ths of the cell. The heights between which it was seen, and
the distance from which, are in steps of `UNIT` metres. It is forgotten when its `EVIDENCE` is used up. Its `AGE` is
counted by fixtures.py.
"""
UNIT = 0.025
FULL_EVIDENCE = 6
_JUST_SUSPECTED = 3


class Cells(NamedTuple):
    states: Array
    """(SIZE, SIZE) bytes."""
    details: Array
    """(SIZE, SIZE, DETAILS) bytes, which mean something only where there is a point."""
    clearance: Floats
    """(SIZE, SIZE) metres from each cell's lowest corner to the nearest point, up to `max_clearance`."""
    max_clearance: float
    hazards: Array
    """(SIZE, SIZE) bytes: what a route pays for a metre at each node, since something may be there. See hazards.py."""


@kernel
def cells_of(grids: Cells, slot: int) -> Cells:
    """One robot's cells, from those of N robots."""
    states, details, clearance, most, hazards = grids
    return Cells(states[slot], details[slot], clearance[slot], most, hazards[slot])


@kernel
def position(details: Array, i: int, j: int) -> tuple[float, float]:
    return (i + (details[i, j, _X] + 0.5) / 256) * CELL, (j + (details[i, j, _Y] + 0.5) / 256) * CELL


@kernel
def state_at(states: Array, x: float, y: float) -> int:
    return states[int(x / CELL), int(y / CELL)] if 0 <= x < SIZE * CELL and 0 <= y < SIZE * CELL else UNKNOWN


@kernel
def points_around(states: Array, x: float, y: float, reach: float) -> Array:
    """The cells (P, 2) with a point, within `reach` of a place along both axes."""
    low_i, high_i = max(int((x - reach) / CELL), 0), min(int((x + reach) / CELL) + 1, SIZE)
    low_j, high_j = max(int((y - reach) / CELL), 0), min(int((y + reach) / CELL) + 1, SIZE)
    found, count = np.empty((max(high_i - low_i, 0) * max(high_j - low_j, 0), 2), np.int16), 0
    for i in range(low_i, high_i):
        row = states[i]
        for j in range(low_j, high_j):
            if row[np.uint32(j)] > FREE:
                found[count, 0], found[count, 1] = i, j
                count += 1
    return found[:count]


@kernel
def remember(cells: Cells, x: float, y: float, low: float, high: float, state: int, eye_x: float, eye_y: float) -> None:
    """Store a point that was seen from (eye_x, eye_y), unless its cell has a better one."""
    u, v = x / CELL, y / CELL
    if not (0 <= u < SIZE and 0 <= v < SIZE):
        return
    states, details = cells.states, cells.details
    i, j = int(u), int(v)
    distance, old_state = math.sqrt((x - eye_x) ** 2 + (y - eye_y) ** 2), states[i, j]
    bottom, top, seen_from = min(round(low / UNIT), 255), min(round(high / UNIT), 255), min(int(distance / UNIT), 255)
    if old_state == FELT or (state in (GUESSED, IMPASSABLE) and old_state in (SEEN, PREDICTED)):
        return
    if state == old_state == SUSPECTED and details[i, j, EVIDENCE] == _JUST_SUSPECTED:
        return
    if state == SUSPECTED and old_state >= SUSPECTED:
        state = SEEN
    if state == old_state == SEEN:
        old_x, old_y = position(details, i, j)
        behind = distance - math.sqrt((old_x - eye_x) ** 2 + (old_y - eye_y) ** 2)
        if behind < 0.04:
            details[i, j, EVIDENCE] = FULL_EVIDENCE
        # A much nearer look has less noise and less drift. It counts if it would have shown the old point too.
        better = (
            seen_from < 0.7 * details[i, j, SEEN_FROM] and bottom <= details[i, j, HIGH] and top >= details[i, j, LOW]
        )
        if behind > -0.015 and not better:
            if behind < 0.04:
                details[i, j, LOW], details[i, j, HIGH] = min(bottom, details[i, j, LOW]), max(top, details[i, j, HIGH])
            return
    states[i, j], details[i, j, AGE] = state, details[i, j, AGE] * (old_state > FREE)
    details[i, j, _X], details[i, j, _Y] = int((u - i) * 256), int((v - j) * 256)
    details[i, j, LOW], details[i, j, HIGH], details[i, j, SEEN_FROM] = bottom, top, seen_from
    details[i, j, EVIDENCE] = FULL_EVIDENCE if state == SEEN else _JUST_SUSPECTED
    if state >= SEEN:
        _lower_clearance(cells, i, j, i, j)


@kernel
def forget(cells: Cells, i: int, j: int) -> None:
    """Remove a cell's point, and leave it `CLEAR`. A gap beside it may now be passable again."""
    states, reach = cells.states, int(cells.max_clearance / CELL)
    was, states[i, j] = states[i, j], CLEAR
    if was < SEEN:
        return
    if was in (SEEN, PREDICTED):
        for a in range(max(i - reach + 1, 0), min(i + reach, SIZE)):
            for b in range(max(j - reach + 1, 0), min(j + reach, SIZE)):
                if states[a, b] == IMPASSABLE:
                    states[a, b] = CLEAR
                    _measure_again(cells, a, b)
    _measure_again(cells, i, j)


@kernel
def _measure_again(cells: Cells, i: int, j: int) -> None:
    states, reach = cells.states, int(cells.max_clearance / CELL)
    cells.clearance[max(i - reach, 0) : i + reach + 2, max(j - reach, 0) : j + reach + 2] = cells.max_clearance
    for a in range(max(i - 2 * reach - 1, 0), min(i + 2 * reach + 2, SIZE)):
        for b in range(max(j - 2 * reach - 1, 0), min(j + 2 * reach + 2, SIZE)):
            if states[a, b] >= SEEN:
                _lower_clearance(cells, a, b, i, j)


@kernel
def _lower_clearance(cells: Cells, i: int, j: int, near_i: int, near_j: int) -> None:
    """Lower the clearance of the nodes around (near_i, near_j) to their distance from the point in cell (i, j).

    A point that was seen only from far away may be misplaced. Its uncertainty is added to the distance, so that it does
    not block a doorway.
    """
    clearance, reach = cells.clearance, int(cells.max_clearance / CELL)
    x, y = position(cells.details, i, j)
    uncertainty = min(0.006 * (cells.details[i, j, SEEN_FROM] * UNIT) ** 2, 0.08)
    for a in range(max(max(i, near_i) - reach, 0), min(min(i, near_i) + reach + 2, SIZE)):
        for b in range(max(max(j, near_j) - reach, 0), min(min(j, near_j) + reach + 2, SIZE)):
            distance = math.sqrt((a * CELL - x) ** 2 + (b * CELL - y) ** 2) + uncertainty
            clearance[np.uint32(a), np.uint32(b)] = min(clearance[np.uint32(a), np.uint32(b)], distance)


@kernel
def forget_states(cells: Cells, doubted: Array, x: float, y: float, beyond: float) -> None:
    """Make the cells in the `doubted` states unknown, but for those seen or predicted within `beyond` m of a place."""
    states = cells.states
    cells.clearance[:] = cells.max_clearance
    for i in range(SIZE):
        for j in range(SIZE):
            if states[i, j] < SEEN:
                continue
            near = states[i, j] in (SEEN, PREDICTED) and math.hypot((i + 0.5) * CELL - x, (j + 0.5) * CELL - y) < beyond
            if states[i, j] in doubted and not near:
                states[i, j] = UNKNOWN
            else:
                _lower_clearance(cells, i, j, i, j)


@kernel
def expire_suspects(cells: Cells, x: float, y: float) -> None:
    """Call it before each new reading. A suspected point lasts for two more, in which it must be seen again."""
    for i, j in points_around(cells.states, x, y, SCAN_RANGE):
        if cells.states[i, j] == SUSPECTED:
            cells.details[i, j, EVIDENCE] -= 1
            if not cells.details[i, j, EVIDENCE]:
                cells.states[i, j] = CLEAR


@kernel
def stand(cells: Cells, body: Body, x: float, y: float, yaw: float) -> None:
    """Make the cells under a body free. A point near its edge stays, since the pose may be what is wrong."""
    frame, reach = frame_of(x, y, yaw), math.hypot(body[0], body[1]) + body[2]
    for i in range(int((x - reach) / CELL), int((x + reach) / CELL) + 1):
        for j in range(int((y - reach) / CELL), int((y + reach) / CELL) + 1):
            occupied = cells.states[i, j] > FREE
            u, v = position(cells.details, i, j) if occupied else ((i + 0.5) * CELL, (j + 0.5) * CELL)
            if point_gap(body, *point_to_robot(frame, u, v)) < -0.05 * occupied:
                forget(cells, i, j)
                cells.states[i, j] = FREE


@kernel
def outline(cells: Cells, x: float, y: float, yaw: float, reach: float) -> Floats:
    """The obstacle points (P, 2) within `reach` of a pose, in its frame.

    Neighbouring points get another between them, so that the corner of a body cannot slip into a wall.
    """
    states, details, frame = cells.states, cells.details, frame_of(x, y, yaw)
    around = points_around(states, x, y, reach)
    points, count = np.empty((5 * len(around), 2)), 0
    for i, j in around:
        if not SEEN <= states[i, j] <= FELT:
            continue
        u, v = position(details, i, j)
        if (u - x) ** 2 + (v - y) ** 2 > reach * reach:
            continue
        for a, b in ((i + 0, j + 0), (i + 1, j + 0), (i + 0, j + 1), (i + 1, j + 1), (i + 1, j - 1)):
            if a < SIZE and 0 <= b < SIZE and SEEN <= states[a, b] <= FELT:
                next_u, next_v = position(details, a, b)
                apart = (next_u - u) ** 2 + (next_v - v) ** 2
                if apart == 0 or 0.07**2 < apart < 0.2**2:
                    points[count, 0], points[count, 1] = point_to_robot(frame, (u + next_u) / 2, (v + next_v) / 2)
                    count += 1
    return points[:count]


@kernel
def frontier(cells: Cells, x: float, y: float, yaw: float, reach: float) -> Floats:
    """The places (P, 2) within `reach` of a pose, in its frame, at which known space ends and the unknown begins."""
    states, frame, side = cells.states, frame_of(x, y, yaw), min(int(reach / CELL), 70)
    points, count = np.empty(((2 * side + 1) ** 2, 2)), 0
    for i in range(int(x / CELL) - side, int(x / CELL) + side + 1):
        for j in range(int(y / CELL) - side, int(y / CELL) + side + 1):
            if states[i, j] != UNKNOWN:
                continue
            towards_i = towards_j = known = 0
            for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                if CLEAR <= states[i + di, j + dj] <= FREE:
                    towards_i, towards_j, known = towards_i + di, towards_j + dj, known + 1
            ahead, aside = point_to_robot(frame, (i + 0.5 + 0.3 * towards_i) * CELL, (j + 0.5 + 0.3 * towards_j) * CELL)
            if 0 < known < 3 and ahead * ahead + aside * aside < reach * reach:
                points[count, 0], points[count, 1] = ahead, aside
                count += 1
    return points[:count]


@kernel
def scan(cells: Cells, x: float, y: float, yaw: float, ranges: Floats) -> None:
    """Lower `ranges` (SCAN_BINS,), anticlockwise from straight behind a pose. A point covers its whole cell."""
    frame, bins_per_radian = frame_of(x, y, yaw), SCAN_BINS / math.tau
    for i, j in points_around(cells.states, x, y, SCAN_RANGE):
        if cells.states[i, j] < SEEN:
            continue
        ahead, aside = point_to_robot(frame, *position(cells.details, i, j))
        distance = math.sqrt(ahead * ahead + aside * aside)
        if distance < SCAN_RANGE:
            middle = (math.atan2(aside, ahead) + math.pi) * bins_per_radian
            spread = 0.45 * CELL / max(distance, CELL) * bins_per_radian
            for k in range(math.floor(middle - spread), math.floor(middle + spread) + 1):
                ranges[k % SCAN_BINS] = min(ranges[k % SCAN_BINS], distance)
