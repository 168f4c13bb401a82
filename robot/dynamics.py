"""How velocity answers a command: the second-order model of Janny et al. (CVPR 2025), with their values."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from navol.arrays import Floats, kernel
from navol.errors import require

RATE = 30.0
"""Integration steps a second."""
LONGEST_DELAY = 0.5
"""Seconds from a command to the base."""


def shortest_time(damping: float) -> float:
    """The shortest response time that can be integrated."""
    return max(1.0, 2 * damping) / RATE


@dataclass(frozen=True)
class Response:
    """One axis of motion. Acceleration is in m/s^2 or rad/s^2."""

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
        """The form that `respond` takes, with the bounds on velocity last, and the times and limits multiplied."""
        times = (
            max(time * sluggishness, shortest_time(self.damping)) for time in (self.speeding_time, self.braking_time)
        )
        limits = self.speeding_limit * strength, self.braking_limit * strength
        return np.array([*times, self.damping, *limits, lowest, highest])


LINEAR = Response(0.26, 0.24, 0.7, 2.058, 1.845)
ANGULAR = Response(0.28, 0.27, 0.7, 5.082, 3.37)


@kernel
def respond(axis: Floats, velocity: float, acceleration: float, command: float, dt: float) -> tuple[float, float]:
    """Velocity and acceleration after `dt`, by semi-implicit Euler."""
    speeding_time, braking_time, damping, speeding_limit, braking_limit, lowest, highest = axis
    error = min(max(command, lowest), highest) - velocity
    time, limit = (speeding_time, speeding_limit) if error * velocity >= 0 else (braking_time, braking_limit)
    acceleration += dt * (error / time**2 - 2 * damping / time * acceleration)
    acceleration = min(max(acceleration, -limit), limit)
    return min(max(velocity + dt * acceleration, lowest), highest), acceleration
