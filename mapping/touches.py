"""Marks on the map what a robot runs into and cannot see, such as glass or something low."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import wrap
from navol.mapping.cells import FELT, IMPASSABLE, UNKNOWN
from navol.mapping.occupancy import OccupancyMap
from navol.robot.settings import Robot
from navol.types import Observation

_STALL_SECONDS = 0.6
"""How long a command must have had no effect, after it has reached the base."""
_UNDER_WAY_SECONDS = 1.0
"""A robot that stalls without having moved this recently may only have its motors off."""
_KNOWN_GAP = 0.07
"""Metres from the body within which a known obstacle explains a stall."""
_SAME_PANE = 2.5
"""Metres within which two touches are taken to be of one flat thing."""
_SLIP_DISTANCE, _SLIP_RANGE = 0.35, 3.5
"""If odometry counts the first, in metres, and what lies within the second comes no nearer, the wheels are slipping."""
_DRIVING, _TURNING, _SINCE_MOVING = range(3)


class Touches:
    def __init__(self, robot: Robot, count: int, bins: int) -> None:
        self._robot = robot
        self._seconds = np.zeros((count, 3))
        """For which driving and turning have had no effect, with the command's sign, and since the robot last moved."""
        self._views, self._view_poses = np.zeros((count, bins)), np.zeros((count, 3))
        self._last_touches = np.full((count, 2), np.inf)
        self._was_bumped, self._backwards = np.zeros(count, bool), np.zeros(count, bool)

    def mark(self, occupancy: OccupancyMap, observation: Observation, view: Floats, anew: Bools) -> list[int]:
        """`view` (N, bins) has the present ranges ahead. Returns the slots whose maps it has changed."""
        robot, count = self._robot, len(anew)
        if anew.any():
            self._seconds[anew], self._views[anew], self._last_touches[anew] = (0, 0, np.inf), np.inf, np.inf
        motion = observation.command, observation.velocity
        patience = np.full(count, _STALL_SECONDS - 1e-6) + observation.delay
        least = min(0.1 * robot.max_speed, 0.08), min(0.2 * robot.max_turn_rate, 0.25)
        stalled = _stalls(motion, least, observation.elapsed, patience, self._seconds, self._backwards)
        slipping = _slips(view, observation.pose, self._views, self._view_poses)
        bumped, self._was_bumped[:] = observation.bumped & ~self._was_bumped, observation.bumped
        slots = np.flatnonzero((stalled.any(1) | slipping | bumped) & observation.active).tolist()
        for slot in slots:
            certain = (
                bumped[slot]
                or slipping[slot]
                or self._seconds[slot, _SINCE_MOVING] < patience[slot] + _UNDER_WAY_SECONDS
            )
            driving = stalled[slot, _DRIVING] or slipping[slot] or bumped[slot]
            if robot.footprint.length and self._mark_unknown(occupancy, slot, driving, observation.command[slot, 1]):
                continue
            if driving:
                self._mark_end(occupancy, slot, certain)
            elif robot.footprint.length:
                self._mark_corners(occupancy, slot, observation.command[slot, 1], certain)
        return slots

    def _mark_unknown(self, occupancy: OccupancyMap, slot: int, driving: bool, turn_rate: float) -> bool:
        """A box has most likely hit what it has not seen. Mark the unknown beside its leading edges, if there is any."""
        body, way = self._robot.footprint, -1 if self._backwards[slot] else 1
        ahead, aside = body.half_length + 0.02, body.half_width + 0.02
        edges = [(way * ahead, share * aside, way, 0) for share in np.linspace(-1, 1, 7)] if driving else []
        for share in np.linspace(-1, 1, 12) if abs(turn_rate) > 0.1 else ():
            side = math.copysign(1, share * turn_rate)
            edges += [(share * ahead, side * aside, 0, side)] * bool(abs(share) > 0.3)
        places = [
            occupancy.to_grid(slot, x, y)
            for x, y, dx, dy in edges
            if occupancy.state(slot, x + 0.08 * dx, y + 0.08 * dy) == UNKNOWN
        ]
        for place in places:
            occupancy.mark(slot, place, place, FELT)
        return bool(places)

    def _mark_end(self, occupancy: OccupancyMap, slot: int, certain: bool) -> None:
        """Put a bar across the end that led. Where the floor beyond it was seen, it is a pane, and those are wide."""
        body, bumper, way = self._robot.footprint, self._robot.bumper, -1 if self._backwards[slot] else 1
        end = way * (body.half_length + (bumper.stop_distance if bumper else 0.01))
        known = (way * occupancy.gaps(slot, _KNOWN_GAP)[:, 0] > 0.3 * body.half_length).any()
        felt = certain and not known
        pane = felt and occupancy.is_free(slot, end + way * 0.15, 0.0)
        half = body.half_width + 0.15 if pane else body.half_width * (1 if body.length else 0.6)
        ends = occupancy.to_grid(slot, end, -half), occupancy.to_grid(slot, end, half)
        occupancy.mark(slot, *ends, FELT if felt else IMPASSABLE)
        if pane:
            here, last = occupancy.to_grid(slot, end, 0.0) + occupancy.origins[slot], self._last_touches[slot].copy()
            if 0.3 < math.dist(here, last) < _SAME_PANE:
                beyond = (2 * here - last) - occupancy.origins[slot], (2 * last - here) - occupancy.origins[slot]
                occupancy.mark(slot, tuple(beyond[0]), tuple(beyond[1]), FELT)
            self._last_touches[slot] = here

    def _mark_corners(self, occupancy: OccupancyMap, slot: int, turn_rate: float, certain: bool) -> None:
        """A box that cannot turn has hit something with one of the two sides that lead."""
        body = self._robot.footprint
        for way in (1, -1):
            aside = math.copysign(body.half_width + 0.01, way * turn_rate)
            side = [occupancy.to_grid(slot, way * share * body.half_length, aside) for share in (0.4, 0.9)]
            beside_known_floor = occupancy.is_free(
                slot, way * 0.7 * body.half_length, aside + math.copysign(0.1, aside)
            )
            occupancy.mark(slot, side[0], side[1], FELT if certain and not beside_known_floor else IMPASSABLE)


@kernel
def _stalls(
    motion: tuple[Floats, Floats],
    least: tuple[float, float],
    elapsed: float,
    patience: Floats,
    seconds: Floats,
    backwards: Bools,
) -> Array:
    """Which robots (N, 2) have just been found not to drive, or not to turn, as they are told."""
    commands, velocities = motion
    stalled = np.zeros((len(commands), 2), np.bool_)
    for n in range(len(commands)):
        moving = abs(velocities[n, 0]) > 0.03 or abs(velocities[n, 1]) > 0.1
        seconds[n, _SINCE_MOVING] = 0.0 if moving else seconds[n, _SINCE_MOVING] + elapsed
        if commands[n, 0]:
            backwards[n] = commands[n, 0] < 0
        for axis in (_DRIVING, _TURNING):
            asked = abs(commands[n, axis])
            held = asked > least[axis] and abs(velocities[n, axis]) < 0.1 * asked
            same_way = seconds[n, axis] * commands[n, axis] >= 0
            seconds[n, axis] = held * (same_way * seconds[n, axis] + math.copysign(elapsed, commands[n, axis]))
            if abs(seconds[n, axis]) > patience[n]:
                stalled[n, axis], seconds[n, axis] = True, 0.0
    return stalled


@kernel
def _slips(views: Floats, poses: Floats, earlier: Floats, earlier_poses: Floats) -> Bools:
    """Which robots have gone straight on by their odometry, while the view ahead has stayed as it was."""
    slipping, middle = np.zeros(len(views), np.bool_), views.shape[1] // 2
    for n in range(len(views)):
        view, old = views[n], earlier[n]
        if view.min() == np.inf:
            continue
        gone = math.hypot(poses[n, 0] - earlier_poses[n, 0], poses[n, 1] - earlier_poses[n, 1])
        # Walls that run alongside look the same from everywhere, so something must be straight ahead.
        if max(old[middle - 1], old[middle]) < _SLIP_RANGE and abs(wrap(poses[n, 2] - earlier_poses[n, 2])) < 0.1:
            if gone < _SLIP_DISTANCE:
                continue
            same = np.abs(view - old) < 0.2 * gone
            slipping[n] = same[middle - 1] and same[middle] and same.sum() > 0.75 * (old < _SLIP_RANGE).sum()
        earlier[n], earlier_poses[n] = view, poses[n]
    return slipping
