"""How velocity responds to a command: the second-order model of Janny et al. (CVPR 2025), with their values."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from navol.arrays import Floats, kernel
from navol.errors import require

RATE = 30.0
"""Integration steps per second."""
LONGEST_DELAY = 0.5
"""The longest supported delay between a command and its arrival at the base, in seconds."""
LINEAR_AXIS, ANGULAR_AXIS = range(2)
"""The order of the two axes of motion in commands, in velocities and in `Robot.axes`."""
SPEEDING_TIME, BRAKING_TIME, DAMPING, SPEEDING_LIMIT, BRAKING_LIMIT, MIN_VELOCITY, MAX_VELOCITY = range(7)
"""Indices into the array that `Response.axis` returns. The first five are the fields of `Response`, in order."""


def shortest_time(damping: float) -> float:
    """Return the shortest response time, in seconds, that can be integrated at `RATE` with this damping."""
    return max(1.0, 2 * damping) / RATE


@dataclass(frozen=True)
class Response:
    """The response of one axis of motion, linear or angular. Acceleration is in m/s^2 or rad/s^2."""

    speeding_time: float
    """Response time, in seconds, while gaining speed."""
    braking_time: float
    damping: float
    speeding_limit: float
    """Greatest acceleration while gaining speed."""
    braking_limit: float

    def __post_init__(self) -> None:
        require(all(0 < value < math.inf for value in astuple(self)), "every value of a response must be above 0")
        shortest = shortest_time(self.damping)
        require(
            min(self.speeding_time, self.braking_time) >= shortest,
            f"response times under {shortest:.3f} s cannot be integrated at {RATE:.0f} Hz with this damping",
        )

    def axis(self, lowest: float, highest: float, sluggishness: float = 1.0, strength: float = 1.0) -> Floats:
        """Return the parameters (7,) that `respond` takes: the five fields, then the `lowest` and `highest` velocity.

        The response times are multiplied by `sluggishness`, and the acceleration limits by `strength`.
        """
        times = (
            max(time * sluggishness, shortest_time(self.damping)) for time in (self.speeding_time, self.braking_time)
        )
        limits = self.speeding_limit * strength, self.braking_limit * strength
        return np.array([*times, self.damping, *limits, lowest, highest])


LINEAR = Response(0.26, 0.24, 0.7, 2.058, 1.845)
ANGULAR = Response(0.28, 0.27, 0.7, 5.082, 3.37)


@kernel
def respond(axis: Floats, velocity: float, acceleration: float, command: float, dt: float) -> tuple[float, float]:
    """Return the velocity and the acceleration of one axis after `dt` seconds, by a semi-implicit Euler step."""
    speeding_time, braking_time, damping, speeding_limit, braking_limit, lowest, highest = axis
    error = min(max(command, lowest), highest) - velocity
    time, limit = (speeding_time, speeding_limit) if error * velocity >= 0 else (braking_time, braking_limit)
    acceleration += dt * (error / time**2 - 2 * damping / time * acceleration)
    acceleration = min(max(acceleration, -limit), limit)
    return min(max(velocity + dt * acceleration, lowest), highest), acceleration
