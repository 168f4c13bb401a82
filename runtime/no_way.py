"""What a robot does when its map shows no way to the goal: look round, say so and stand, and look again later."""

import math
from dataclasses import dataclass

import numpy as np

from navol.mapping.cells import FELT, GUESSED, IMPASSABLE, PREDICTED, SEEN
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.route import RouteSearch
from navol.robot.dynamics import ANGULAR_AXIS
from navol.robot.settings import Robot
from navol.runtime.steering import Command, Orders
from navol.types import Observation

UNREACHABLE = "unreachable"
_DOUBT_SECONDS = 1.0
"""It drives on for this long, since a closer look often opens a door again."""
_FIRST_STANDING_SECONDS, _STANDING_SECONDS = 3.0, 10.0
_ROUNDS_TO_A_RETRY = 3
"""After the first round of looking and standing, and then after this many, it forgets the walls and explores anew."""
_KEPT_RANGE = 0.3
"""A retry keeps what was seen this many metres beyond the nearest floor in view, since it could not be seen again."""
_STUCK_SECONDS, _STUCK_RANGE = 15.0, 0.2
"""A robot that stays this long within this many metres has no way, whatever its map says."""


@dataclass
class _Search:
    """One robot's attempts at one goal."""

    goal: tuple[float, float]
    """Where it last was on the map. A goal that creeps, as it does when odometry drifts, is still the same one."""
    rounds: int = 0
    seconds: float = 0.0
    """Of the present round, or 0 while there is a way."""
    turned: float = 0.0
    stood: float = 0.0


class NoWay:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot = robot
        self._searches: dict[int, _Search] = {}
        self._places, self.seconds_there = np.zeros((count, 2)), np.zeros(count)
        """How long each robot has been trying to leave its place."""

    def check(
        self,
        observation: Observation,
        occupancy: OccupancyMap,
        route: RouteSearch,
        resting: list[int],
        arrived: list[int],
    ) -> Orders:
        """`resting` are the slots that are stopped for other reasons, among them those that have `arrived`."""
        positions = observation.pose[:, :2]
        fresh = observation.first | (np.hypot(*(positions - self._places).T) > _STUCK_RANGE)
        fresh[arrived] = True
        seconds = np.full(len(fresh), observation.elapsed)
        seconds[resting] = 0.0
        self._places[fresh] = positions[fresh]
        self.seconds_there = (self.seconds_there + seconds) * ~fresh
        blocked = (route.no_way | (self.seconds_there > _STUCK_SECONDS)) & observation.odometry & observation.active
        orders = Orders()
        for slot in (self._searches.keys() | np.flatnonzero(blocked).tolist()) - set(resting):
            x, y = (route.targets[slot] + occupancy.origins[slot]).tolist()
            search = self._searches.setdefault(slot, _Search((x, y)))
            jump, search.goal = math.dist(search.goal, (x, y)), (x, y)
            if observation.first[slot] or jump > 1:
                del self._searches[slot]
                self.seconds_there[slot] = 0.0
            elif not blocked[slot]:
                search.seconds = search.turned = search.stood = 0.0
            elif order := self._go_on(search, observation, slot, occupancy, route):
                orders[slot] = order
        return orders

    def _go_on(
        self, search: _Search, observation: Observation, slot: int, occupancy: OccupancyMap, route: RouteSearch
    ) -> Command | str | None:
        """The next step of a round: None to drive on, then a command to look round, then the reason to stand."""
        robot, elapsed = self._robot, observation.elapsed
        search.seconds += elapsed
        if search.seconds < _DOUBT_SECONDS:
            return None
        rate = max(min(robot.max_turn_rate, 1.5), robot.slowest[ANGULAR_AXIS])
        search.turned += abs(observation.velocity[slot, ANGULAR_AXIS]) * elapsed
        # A body that has no room to turn runs out of time.
        if search.turned < math.tau and search.seconds < _DOUBT_SECONDS + 1.5 + math.tau / rate:
            return 0.0, rate if search.rounds % 2 else -rate
        search.stood += elapsed
        if search.stood > (_STANDING_SECONDS if search.rounds else _FIRST_STANDING_SECONDS):
            if search.rounds % _ROUNDS_TO_A_RETRY == 0:
                # What it has felt is doubted only at every other retry, since it must touch that again to know.
                touch_again = search.rounds // _ROUNDS_TO_A_RETRY % 2
                doubted = (SEEN, GUESSED, PREDICTED, IMPASSABLE) + (FELT,) * touch_again
                blind_range = robot.blind_range(*observation.mount[slot])
                occupancy.forget(slot, doubted, robot.footprint.radius + blind_range + _KEPT_RANGE)
                route.invalidate(slot)
            search.rounds, search.seconds, search.turned, search.stood = search.rounds + 1, _DOUBT_SECONDS, 0.0, 0.0
            self.seconds_there[slot] = 0.0
        return UNREACHABLE
