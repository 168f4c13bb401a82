"""Moves the people about each of N robots, whichever simulator moves those, and notes how near they come."""

import math
from typing import NamedTuple

import numpy as np
from numba.typed import List

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, point_gap
from navol.frames import frame_of, point_to_robot, wrap
from navol.grid import Grid, empty_grid, sample
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.tracks import Tracks, lifetime, place_at
from navol.types import PERSON_RADIUS

FIELDS = 6
X, Y, VX, VY, NUMBER, AGE = range(FIELDS)
"""A person: their place and velocity in the world frame, their number, and the seconds since they appeared."""
TALLIES = 4
TOUCHED, DROVE_INTO, LEAST_GAP, SECONDS_NEAR = range(TALLIES)
NEAR = 0.5
"""The gap in metres within which a robot is near someone."""
_DRIVING, _GRACE = 0.1, 1.0
"""A robot drives into someone at over so many m/s. A touch does not count in a person's first `_GRACE` seconds."""
_MOST_PEOPLE, _RANGE = 128, 20.0
"""So many of the nearest are kept for each robot, within so many metres."""
_CHECKS = 5
_CLOCK, _RATE, _WAITED, _ASIDE_X, _ASIDE_Y = range(5)
"""The state of a person: their own time on their track, its direction, and how they have given way."""
_SIDESTEP, _NOTICE, _PATIENCE = 0.6, 3.0, 4.0
"""The polite step aside at so many m/s for a robot within so many metres, and turn back after so long a wait."""


class _Place(NamedTuple):
    tracks: Tracks
    states: Floats
    distances: Grid


_NOBODY = Tracks(np.zeros((0, 3)), np.zeros(1, np.int64), np.zeros(0, bool))


class Crowd:
    def __init__(self, robot: Robot, count: int) -> None:
        self._body, self._period = robot.footprint.body, float(robot.period)
        self._places = _empty_places(_NOBODY, count)
        self.present = np.zeros(count, bool)
        """Which robots' episodes have people."""
        self.people, self.counts = np.zeros((count, _MOST_PEOPLE, FIELDS)), np.zeros(count, np.int64)
        self.tallies = np.zeros((count, TALLIES))
        """Of each robot's episode so far."""
        self.touching = np.zeros(count, bool)
        """Which robots touched someone in the last period."""

    def reset(self, slot: int, tracks: Tracks | None, time: float, floor: Floor, pose: tuple[float, ...]) -> None:
        self.present[slot], self.counts[slot], self.tallies[slot] = tracks is not None, 0, (0, 0, math.inf, 0)
        if tracks is None:
            return
        states = np.tile((time - self._period, 1.0, 0, 0, 0), (len(tracks.polite), 1))
        # What has come through Ray is read-only, and would be of another type to Numba.
        arrays: list[Array] = [np.require(array, requirements="W") for array in tracks[:3]]
        place = _Place(Tracks(arrays[0], arrays[1], arrays[2], tracks.endless), states, floor.distances)
        self.counts[slot] = _begin(self._places, slot, place, np.array(pose), self._period, self.people[slot])

    def step(self, before: Floats, after: Floats, active: Bools) -> None:
        """Let one period pass, in which the robots have gone from the poses `before` to those `after`."""
        slots, found = np.flatnonzero(self.present & active), (self.people, self.counts, self.tallies, self.touching)
        self.touching[:] = False
        if len(slots):
            _step(self._places, slots, before, after, self._body, self._period, *found)


@kernel
def _empty_places(nobody: Tracks, count: int) -> list[_Place]:
    return List([_Place(nobody, np.zeros((0, 5)), empty_grid()) for _ in range(count)])


@kernel
def _begin(places: list[_Place], slot: int, place: _Place, pose: Floats, dt: float, people: Floats) -> int:
    places[slot] = place
    return _walk(place, pose[0], pose[1], 0.0, dt, people)


@kernel
def _step(
    places: list[_Place],
    slots: Array,
    before: Floats,
    after: Floats,
    body: Body,
    dt: float,
    people: Floats,
    counts: Array,
    tallies: Floats,
    touching: Bools,
) -> None:
    for n in slots:
        counts[n] = _walk(places[n], after[n, 0], after[n, 1], body[1] + body[2], dt, people[n])
        touching[n] = _tally(people[n, : counts[n]], before[n], after[n], body, dt, tallies[n])


@kernel
def _walk(place: _Place, x: float, y: float, half_width: float, dt: float, people: Floats) -> int:
    """Move everyone on, beside a robot at (x, y). Fills `people` with the nearest, and returns their count."""
    tracks, count = place.tracks, 0
    for person, state in enumerate(place.states):
        (first, last), then = lifetime(tracks, person), state[_CLOCK]
        if tracks.endless:
            state[_RATE] = 1.0 if then <= first else -1.0 if then >= last else state[_RATE]
        state[_CLOCK] += state[_RATE] * dt
        if not (tracks.endless or first - 1e-6 <= state[_CLOCK] <= last + 1e-6):
            continue
        (old_x, old_y), (u, v) = place_at(tracks, person, then), place_at(tracks, person, state[_CLOCK])
        dx, dy, old_x, old_y = u - old_x, v - old_y, old_x + state[_ASIDE_X], old_y + state[_ASIDE_Y]
        if tracks.polite[person] and not _give_way(
            state, place.distances, (old_x, old_y, dx, dy), x, y, half_width, dt
        ):
            state[_CLOCK], u, v = then, u - dx, v - dy
        u, v = u + state[_ASIDE_X], v + state[_ASIDE_Y]
        distance, row = math.hypot(u - x, v - y), count
        if count == len(people):
            others = np.hypot(people[:, X] - x, people[:, Y] - y)
            row = others.argmax() if others.max() > distance else count
        if distance < _RANGE and row < len(people):
            age = np.inf if tracks.endless else state[_CLOCK] - first
            people[row] = u, v, (u - old_x) / dt, (v - old_y) / dt, 1.0 * person, age
            count = max(count, row + 1)
    return count


@kernel
def _give_way(
    state: Floats,
    distances: Grid,
    move: tuple[float, float, float, float],
    x: float,
    y: float,
    half_width: float,
    dt: float,
) -> bool:
    """Let a person step aside for a robot at (x, y), or back onto their track. Returns whether they walk on."""
    u, v, dx, dy = move
    stride, touching = math.hypot(dx, dy), half_width + PERSON_RADIUS
    frame = u, v, dx / max(stride, 1e-9), dy / max(stride, 1e-9)
    ahead, aside = point_to_robot(frame, x, y)
    in_the_way = 0 < ahead < _NOTICE and abs(aside) < touching + 0.3
    step = math.copysign(_SIDESTEP * dt, aside) * in_the_way
    step_x, step_y = step * frame[3], -step * frame[2]
    room = sample(distances, u + dx + step_x, v + dy + step_y)
    if room < PERSON_RADIUS or math.hypot(u - x, v - y) > _NOTICE:
        share = min(2 * _SIDESTEP * dt / max(math.hypot(state[_ASIDE_X], state[_ASIDE_Y]), 1e-9), 1.0)
        step_x, step_y = -share * state[_ASIDE_X], -share * state[_ASIDE_Y]
    state[_ASIDE_X], state[_ASIDE_Y] = state[_ASIDE_X] + step_x, state[_ASIDE_Y] + step_y
    blocked = 0 < ahead < touching + 0.4 + stride and abs(aside) < touching + 0.05
    state[_WAITED] = (state[_WAITED] + dt) * blocked
    if state[_WAITED] > _PATIENCE:
        state[_RATE], state[_WAITED] = -state[_RATE], 0.0
    return not blocked


@kernel
def _tally(people: Floats, before: Floats, after: Floats, body: Body, dt: float, tallies: Floats) -> bool:
    """Returns whether the robot touched anyone on its way from one pose to the other."""
    dx, dy, turn, touching = after[0] - before[0], after[1] - before[1], wrap(after[2] - before[2]), False
    speed = (dx * math.cos(after[2]) + dy * math.sin(after[2])) / dt
    for check in range(_CHECKS):
        back, nearest = check / _CHECKS, np.inf
        frame = frame_of(after[0] - back * dx, after[1] - back * dy, after[2] - back * turn)
        for x, y, vx, vy, _, age in people:
            if age - back * dt < _GRACE:
                continue
            ahead, aside = point_to_robot(frame, x - back * dt * vx, y - back * dt * vy)
            gap = point_gap(body, ahead, aside) - PERSON_RADIUS
            nearest = min(nearest, gap)
            if gap < 0 and ahead * speed > 0 and abs(speed) > _DRIVING:
                tallies[DROVE_INTO] = 1.0
        touching |= nearest < 0
        tallies[LEAST_GAP] = min(tallies[LEAST_GAP], max(nearest, 0.0))
        tallies[SECONDS_NEAR] += (nearest < NEAR) * dt / _CHECKS
    tallies[TOUCHED] = max(tallies[TOUCHED], 1.0 * touching)
    return touching
