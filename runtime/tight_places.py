"""Takes over where the true footprint cannot follow the policy's path: first with the route, then with a manoeuvre."""

import math

import numpy as np

from navol.arrays import Bools, Floats
from navol.mapping.cells import IMPASSABLE
from navol.mapping.manoeuvre import STRIDE
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.route import RouteSearch
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS
from navol.robot.settings import Robot
from navol.robot.sweep import MARGIN, path_slacks
from navol.runtime.steering import Command, Orders, lags, turn_rate_for
from navol.types import Observation

_LENGTH = 0.6
"""Metres of a path that are checked, beside those that take half a second."""
_SCRAPING = -0.02
"""The slack below which a path cannot be followed. The safety filter steers round anything less."""
_HELD_SECONDS = 1.2
"""A robot that has neither driven nor turned for this long is held, although its path may seem clear."""
_MANOEUVRE_SECONDS = 0.8
"""A manoeuvre goes on for at least this long."""
_HOPELESS_SECONDS = 0.6
"""If there has been no manoeuvre for this long, the gap is closed on the map."""
_STUCK_SECONDS = 5.0
"""A manoeuvre that has not left its place in this time, beside that for half a turn, counts as none."""
_CAUTIOUS_SPEED, _CAUTIOUS_SHARE = 0.35, 0.6
"""m/s, and the share of the usual length of a path that is checked for the unknown."""
_SPEED, _REVERSE_SPEED = 0.5, 0.2


class TightPlaces:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot = robot
        self._held, self._manoeuvring, self._hopeless = np.zeros((3, count))

    def slacks(self, paths: Floats, obstacles: Floats, observation: Observation, share: float = 1.0) -> Floats:
        """Metres (N, K) by which the body clears the obstacles along the beginning of each of `paths` (N, K, H, 2)."""
        lengths = _LENGTH + 0.5 * np.abs(observation.velocity[:, LINEAR_AXIS])
        lengths = np.minimum(lengths, np.hypot(*observation.goal.T) - observation.tolerance).clip(0) * share
        return path_slacks(np.ascontiguousarray(paths, np.float64), obstacles, self._robot.footprint.body, lengths)

    def unknown(self, occupancy: OccupancyMap, observation: Observation, stopping_reach: float) -> Floats:
        """The places (N, P, 2) near each robot at which the unknown begins. A box must be able to stop short of it."""
        body = self._robot.footprint
        reach = body.radius + _LENGTH + 0.3 * self._robot.max_speed
        places = occupancy.frontiers(max(reach, stopping_reach) if body.length else reach)
        places[~np.full(len(places), observation.odometry)] = np.inf
        return places

    def cautious_speeds(self, paths: Floats, unknown: Floats, observation: Observation) -> Floats:
        """Top speeds (N,). A robot slows where its path (N, H, 2) enters the unknown, to see before it is there."""
        entering = self.slacks(paths[:, None], unknown, observation, _CAUTIOUS_SHARE)[:, 0] < -MARGIN
        return np.where(entering, _CAUTIOUS_SPEED, np.inf)

    def check(
        self,
        observation: Observation,
        occupancy: OccupancyMap,
        route: RouteSearch,
        slacks: Floats,
        taken: list[int],
        seconds_there: Floats,
    ) -> tuple[Bools, Orders]:
        """Which robots (N,) are to follow the route, and orders for those that cannot.

        `slacks` (N, 2) are those of the chosen path and of the route. The slots that are `taken` have orders already.
        `seconds_there` (N,) is how long each robot has been trying to leave its place.
        """
        free = np.full(len(slacks), observation.active) & ~observation.first & ~route.no_way
        free[taken] = False
        still = (np.abs(observation.velocity) < (0.04, 0.15)).all(1) & observation.odometry
        self._held = (self._held + observation.elapsed) * (still & free)
        scraping = slacks < _SCRAPING
        begins = scraping.all(1) | (self._held > _HELD_SECONDS)
        self._manoeuvring = np.where(begins, _MANOEUVRE_SECONDS, self._manoeuvring - observation.elapsed) * free
        self._hopeless *= self._manoeuvring > 0
        slots = np.flatnonzero(self._manoeuvring > 0).tolist()
        return scraping[:, 0] & free, {
            slot: self._manoeuvre(observation, occupancy, route, slot, seconds_there[slot]) for slot in slots
        }

    def _manoeuvre(
        self, observation: Observation, occupancy: OccupancyMap, route: RouteSearch, slot: int, seconds_there: float
    ) -> Command:
        robot, velocity = self._robot, observation.velocity[slot]
        moves = route.manoeuvre(slot, occupancy, observation.command[slot])
        stuck = not len(moves) or seconds_there > _STUCK_SECONDS + math.pi / robot.max_turn_rate
        self._hopeless[slot] = (self._hopeless[slot] + observation.elapsed) * stuck
        if self._hopeless[slot] > _HOPELESS_SECONDS:
            self._close_gap(occupancy, route, slot)
            self._hopeless[slot] = 0.0
        if not len(moves):
            return 0.0, 0.0

        # It follows the moves that are of the first one's kind, and slows down for the end of those.
        way = np.sign(moves[0, 0])
        alike = moves[: int(np.append(np.sign(moves[:, 0]) != way, True).argmax())]
        if not way and (abs(alike[:, 1].sum()) > 0.15 or len(alike) == len(moves) or self._held[slot] > 0):
            return 0.0, turn_rate_for(alike[:, 1].sum(), robot, observation, slot)
        if not way:
            way = np.sign(moves[len(alike), 0])
            alike = moves[: len(alike) + int(np.append(np.sign(moves[len(alike) :, 0]) != way, True).argmax())]
        seconds = lags(robot, observation, LINEAR_AXIS)[slot]
        top = min(_SPEED, robot.max_speed) if way > 0 else min(_REVERSE_SPEED, robot.max_reverse_speed)
        room = abs(alike[:, 0].sum()) - abs(velocity[LINEAR_AXIS]) * seconds
        speed = max(min(room / (seconds + 0.15), top), min(robot.slowest[LINEAR_AXIS], top if way < 0 else math.inf))
        reach = abs(velocity[LINEAR_AXIS]) * lags(robot, observation, ANGULAR_AXIS)[slot] + 1.01 * STRIDE
        turn = alike[np.abs(alike[:, 0]).cumsum() <= reach, 1].sum()
        return way * speed, turn_rate_for(turn, robot, observation, slot)

    def _close_gap(self, occupancy: OccupancyMap, route: RouteSearch, slot: int) -> None:
        """Mark the tightest place of the route ahead, outside the body, as impassable."""
        body = self._robot.footprint
        distances = np.hypot(*route.paths[slot].T)
        outside = distances > body.radius + 0.03
        ahead = (
            route.paths[slot][outside & (distances < body.radius + 1.0)] if outside.any() else route.paths[slot][-1:]
        )
        if places := [occupancy.to_grid(slot, *point) for point in ahead.tolist()]:
            tightest = min(places, key=lambda place: occupancy.clearance(slot, place))
            occupancy.mark(slot, tightest, tightest, IMPASSABLE)
            route.invalidate(slot)
