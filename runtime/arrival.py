"""Arriving: slow down, come within the goal's tolerance on the goal's own side of any wall, and turn to its heading."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.frames import wrap
from navol.mapping.cells import Cells, cells_of, outline
from navol.mapping.occupancy import OccupancyMap
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS
from navol.robot.settings import Robot
from navol.runtime.steering import Orders, lag, turn_rate_for
from navol.types import HEADING_TOLERANCE, Observation

ARRIVED = "arrived"
_LAST_STRETCH = 0.45
"""Metres from the goal within which a robot steers straight for it. A policy's paths are too coarse for that."""
_ARRIVAL_SPEED = 0.15
_SLOWING_SECONDS = 0.5
_ON_THE_GOAL = 0.1
"""Metres from the goal within which a point does not hide it: a goal may be put on the face of a shelf."""


class Arrival:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot = robot
        self._turned = np.zeros(count, bool)

    def check(self, observation: Observation, occupancy: OccupancyMap) -> tuple[Orders, Floats]:
        """Orders for the robots that are at or almost at their goals, and the top speeds (N,) of all."""
        robot, tolerance = self._robot, observation.tolerance
        distances, speeds = np.hypot(*observation.goal.T), observation.velocity[:, LINEAR_AXIS]
        lags = robot.lags[LINEAR_AXIS] + observation.delay + observation.elapsed / 2
        braking = speeds * (lags + speeds / (4 * robot.linear.braking_limit))
        room = (distances - tolerance - braking).clip(0)
        top_speeds = max(min(_ARRIVAL_SPEED, 1.5 * tolerance), robot.slowest[LINEAR_AXIS]) + room / _SLOWING_SECONDS
        close = (top_speeds < robot.max_speed) | (distances < _LAST_STRETCH)
        turned, self._turned, orders = self._turned & ~observation.first, np.zeros_like(close), Orders()
        for slot in np.flatnonzero(close & observation.active).tolist():
            ahead, aside = observation.goal[slot].tolist()
            at_rest = math.hypot(ahead - braking[slot], aside)
            if _is_hidden(occupancy.grids, slot, occupancy.poses[slot], ahead, aside):
                top_speeds[slot] = math.inf
            elif distances[slot] <= tolerance:
                turn_rate = self._turn_to_heading(observation, slot, turned[slot])
                self._turned[slot] = turn_rate is None
                orders[slot] = ARRIVED if turn_rate is None and at_rest <= tolerance else (0.0, turn_rate or 0.0)
            elif distances[slot] < _LAST_STRETCH:
                bearing = math.atan2(aside, ahead)
                facing = abs(bearing) < 0.25 or (ahead > 0 and abs(aside) < tolerance / 2)
                speed = min(top_speeds[slot], robot.max_speed) * (facing and at_rest > tolerance / 2)
                orders[slot] = speed, turn_rate_for(bearing, robot, observation, slot)
        return orders, top_speeds

    def _turn_to_heading(self, observation: Observation, slot: int, had_turned: bool) -> float | None:
        """The turn rate that brings a robot to the goal's heading, or None if it has that or there is none."""
        if observation.goal_yaw is None:
            return None
        robot, angle = self._robot, wrap(float(observation.goal_yaw[slot]))
        tolerance = max(HEADING_TOLERANCE, 0.7 * robot.slowest[ANGULAR_AXIS] * robot.period)
        # It must also come to rest within the tolerance, and so aims for less at first.
        coasting = observation.velocity[slot, ANGULAR_AXIS] * lag(robot, observation, slot, ANGULAR_AXIS)
        share = 1.0 if robot.command_levels or had_turned or observation.first[slot] else 0.7
        there = max(abs(angle), abs(angle - coasting)) <= share * tolerance
        return None if there else turn_rate_for(angle, robot, observation, slot)


@kernel
def _is_hidden(grids: Cells, slot: int, pose: Floats, ahead: float, aside: float) -> bool:
    """Whether the straight line to a goal in a robot's frame crosses something on its map."""
    distance = math.hypot(ahead, aside)
    for x, y in outline(cells_of(grids, slot), pose[0], pose[1], pose[2], distance):
        along = (x * ahead + y * aside) / distance
        if 0 < along < distance - _ON_THE_GOAL and abs(x * aside - y * ahead) / distance < 0.06:
            return True
    return False
