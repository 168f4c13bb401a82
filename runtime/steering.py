"""Simple commands for the few cases in which a robot does not follow a path."""

import math

import numpy as np

from navol.arrays import Floats
from navol.robot.dynamics import ANGULAR_AXIS
from navol.robot.settings import Robot
from navol.types import Observation

Command = tuple[float, float]
Orders = dict[int, Command | str]
"""By slot, a command to send in place of following the policy's path, or a reason to stop."""


def lags(robot: Robot, observation: Observation, axis: int) -> Floats:
    """Seconds (N,) for which each robot in effect goes on as it is, after a change of mind."""
    return np.full(len(observation.first), robot.lags[axis] + observation.elapsed / 2) + observation.delay


def turn_rate_for(angle: float, robot: Robot, observation: Observation, slot: int) -> float:
    """The turn rate that brings a robot to rest `angle` radians to the left of its heading."""
    seconds, least = lags(robot, observation, ANGULAR_AXIS)[slot], robot.slowest[ANGULAR_AXIS]
    left = angle - observation.velocity[slot, ANGULAR_AXIS] * seconds
    rate = min(abs(left) / (seconds + 0.15), math.sqrt(abs(left) * robot.angular.braking_limit), robot.max_turn_rate)
    if abs(left) < 0.6 * least * observation.elapsed:
        return 0.0
    return math.copysign(max(rate, least), left)
