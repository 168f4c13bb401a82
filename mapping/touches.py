"""Marks on the map what a robot runs into and cannot see, such as glass or something low."""

import cmath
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
_SLIP_DISTANCE = 0.25
"""Metres that odometry must count before the view can show that the wheels are slipping."""
VIEW_BINS, VIEW_SPAN = 64, math.radians(96)
_DRIVING, _TURNING, _SINCE_MOVING = range(3)


class Touches:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot, responses = robot, (robot.linear, robot.angular)
        self._patience = max(_STALL_SECONDS, *(2 * response.speeding_time for response in responses))
        self._reachable = np.array([response.speeding_limit * self._patience for response in responses])
        self._seconds = np.zeros((count, 3))
        """For which driving and turning have had no effect, with the command's sign, and since the robot last moved."""
        self._paces = np.zeros((count, 2))
        """The speed and the turn rate, along their commands, when those times began."""
        self._views, self._view_poses = np.zeros((count, VIEW_BINS, 2)), np.zeros((count, 3))
        self._last_touches, self._last_slips = np.full((2, count, 2), np.inf)
        self._was_bumped, self._backwards = np.zeros(count, bool), np.zeros(count, bool)

    def mark(
        self, occupancy: OccupancyMap, observation: Observation, view: Floats, slips: Floats, anew: Bools
    ) -> list[int]:
        """Returns the slots whose maps it has changed.

        `view` (N, VIEW_BINS, 2) has the nearest measured points ahead, and `slips` (N, 2) are those that colour shows.
        """
        robot, count = self._robot, len(anew)
        if anew.any():
            self._seconds[anew] = 0, 0, np.inf
            self._views[anew] = self._last_touches[anew] = self._last_slips[anew] = np.inf
        motion = observation.command, observation.velocity
        patience = np.full(count, self._patience - 1e-6) + observation.delay
        least = min(0.1 * robot.max_speed, 0.08), min(0.2 * robot.max_turn_rate, 0.25)
        state = self._seconds, self._paces, self._backwards
        stalled = _stalls(motion, least, self._reachable, observation.elapsed, patience, state)
        counted = observation.pose[:, :2] - self._view_poses[:, :2]
        slips = np.where(_slips(view, observation.pose, self._views, self._view_poses)[:, None], counted, slips)
        slipping = np.any(slips, axis=1)
        bumped, self._was_bumped[:] = observation.bumped & (anew | ~self._was_bumped), observation.bumped
        slots = np.flatnonzero((stalled.any(1) | slipping | bumped) & observation.active).tolist()
        for slot in slots:
            certain = self._seconds[slot, _SINCE_MOVING] < patience[slot] + _UNDER_WAY_SECONDS
            # The view can mislead, as behind something that moves along, but hardly twice in one place.
            if slipping[slot]:
                occupancy.take_back(slot, slips[slot])
                self._last_touches[slot] += slips[slot]
                certain = math.dist(self._last_slips[slot], observation.pose[slot, :2]) < _SAME_PANE
                self._last_slips[slot] = observation.pose[slot, :2]
            certain |= bumped[slot]
            driving = stalled[slot, _DRIVING] or slipping[slot] or bumped[slot]
            if robot.footprint.length and self._mark_unknown(occupancy, slot, driving, observation.command[slot, 1]):
                continue
            if driving:
                self._mark_end(occupancy, slot, certain)
            elif robot.footprint.length:
                self._mark_corners(occupancy, slot, observation.command[slot, 1], certain)
            else:  # Nothing keeps a disc from turning, so its motors are off, and that may be all that stopped it.
                occupancy.forget(slot, (FELT, IMPASSABLE), 0.0)
        return slots

    def _mark_unknown(self, occupancy: OccupancyMap, slot: int, driving: bool, turn_rate: float) -> bool:
        """A box has most likely hit what it has not seen. Mark any unknown beside its leading edges."""
        body, way = self._robot.footprint, -1.0 if self._backwards[slot] else 1.0
        ahead, aside = body.half_length + 0.02, body.half_width + 0.02
        edges = [(way * ahead, share * aside, way, 0.0) for share in np.linspace(-1, 1, 7)] if driving else []
        for share in np.linspace(-1, 1, 12) if abs(turn_rate) > 0.1 else ():
            if abs(share) > 0.3:
                side = math.copysign(1, share * turn_rate)
                edges.append((share * ahead, side * aside, 0.0, side))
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
            apart, yaw = math.dist(here, last), occupancy.poses[slot, 2]
            if 0.3 < apart < _SAME_PANE and abs((here - last) @ (math.cos(yaw), math.sin(yaw))) < 0.8 * apart:
                # The pane joins the two touches, and probably goes on beyond both.
                for stretch, state in ((1.5, IMPASSABLE), (0.0, FELT)):
                    one, two = (
                        np.array([here, last])
                        + stretch * np.array([here - last, last - here])
                        - occupancy.origins[slot]
                    )
                    occupancy.mark(slot, (one[0], one[1]), (two[0], two[1]), state)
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
    reachable: Floats,
    elapsed: float,
    patience: Floats,
    state: tuple[Floats, Floats, Bools],
) -> Array:
    """Which robots (N, 2) have just been found not to drive, or not to turn, as they are told.

    One that is gaining speed has not stalled. It may only be called more often than it is believed to be.
    """
    (commands, velocities), (seconds, paces, backwards) = motion, state
    stalled = np.zeros((len(commands), 2), np.bool_)
    for n in range(len(commands)):
        moving = abs(velocities[n, 0]) > 0.03 or abs(velocities[n, 1]) > 0.1
        seconds[n, _SINCE_MOVING] = 0.0 if moving else seconds[n, _SINCE_MOVING] + elapsed
        if commands[n, 0]:
            backwards[n] = commands[n, 0] < 0
        for axis in (_DRIVING, _TURNING):
            asked = abs(commands[n, axis])
            held = asked > least[axis] and abs(velocities[n, axis]) < 0.2 * min(asked, reachable[axis])
            same_way = seconds[n, axis] * commands[n, axis] >= 0
            pace = velocities[n, axis] * math.copysign(1.0, commands[n, axis])
            if not (seconds[n, axis] and same_way):
                paces[n, axis] = max(pace, 0.0)
            seconds[n, axis] = held * (same_way * seconds[n, axis] + math.copysign(elapsed, commands[n, axis]))
            if abs(seconds[n, axis]) > patience[n]:
                stalled[n, axis], seconds[n, axis] = pace < paces[n, axis] + 0.02 * asked, 0.0
    return stalled


@kernel
def _slips(views: Floats, poses: Floats, earlier: Floats, earlier_poses: Floats) -> Bools:
    """Which robots have driven on by their odometry, while their view has only turned.

    Each earlier point votes for the one of the two that explains it. A wall that runs alongside suits both.
    """
    slipping = np.zeros(len(views), np.bool_)
    for n in range(len(views)):
        view, old = views[n], earlier[n]
        dx, dy, turn = (
            poses[n, 0] - earlier_poses[n, 0],
            poses[n, 1] - earlier_poses[n, 1],
            poses[n, 2] - earlier_poses[n, 2],
        )
        gone, stayed, moved = math.hypot(dx, dy), 0, 0
        if view.min() == np.inf or (gone < _SLIP_DISTANCE and abs(wrap(turn)) < 0.5 and old.min() < np.inf):
            continue
        for k in np.flatnonzero(old[:, 0] < np.inf):
            x, y = (
                old[k, 0] * math.cos(old[k, 1] + earlier_poses[n, 2]),
                old[k, 0] * math.sin(old[k, 1] + earlier_poses[n, 2]),
            )
            still, driven = _misfit(view, x, y, poses[n, 2]), _misfit(view, x - dx, y - dy, poses[n, 2])
            noise = 0.01 + 0.005 * old[k, 0] ** 2
            stayed += still < 0.4 * driven and 0.05 + noise < driven < 1.2 * gone
            moved += driven < 0.4 * still and still > 0.05 + noise
        slipping[n] = gone >= _SLIP_DISTANCE and stayed >= 6 + 3 * moved
        if slipping[n] or moved >= stayed or gone > 4 * _SLIP_DISTANCE:
            earlier[n], earlier_poses[n] = view, poses[n]
    return slipping


@kernel
def _misfit(view: Floats, x: float, y: float, yaw: float) -> float:
    """Metres from a point to the surface that a view shows in its direction, or NaN if it shows none."""
    bearing, least = wrap(math.atan2(y, x) - yaw), np.inf
    point, sector = cmath.rect(math.hypot(x, y), bearing), math.floor((bearing / VIEW_SPAN + 0.5) * VIEW_BINS)
    for k in (sector - 1, sector) if 1 <= sector < VIEW_BINS - 1 else (-1, -1):
        if k >= 0 and max(view[k, 0], view[k + 1, 0]) < np.inf and view[k, 1] <= bearing <= view[k + 1, 1]:
            start, end = cmath.rect(view[k, 0], view[k, 1]), cmath.rect(view[k + 1, 0], view[k + 1, 1])
            share = ((point - start) / (end - start + 1e-9)).real
            least = abs(start + min(max(share, 0.0), 1.0) * (end - start) - point)
    return least if least < np.inf else np.nan
