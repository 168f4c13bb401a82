"""How velocity answers a command: the second-order model of Janny et al. (CVPR 2025), with their values."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from navol.arrays import Floats, kernel
from navol.errors import require

RATE = 30.0
"""Integration steps a second."""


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
        shortest = max(1.0, 2 * self.damping) / RATE
        require(
            min(self.speeding_time, self.braking_time) >= shortest,
            f"response times under {shortest:.3f} s cannot be integrated at {RATE:.0f} Hz with this damping",
        )

    def axis(self, lowest: float, highest: float) -> Floats:
        """The form that `respond` takes, with the bounds on velocity last."""
        return np.array([*astuple(self), lowest, highest])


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


@kernel
def respond_all(
    axes: Floats, velocities: Floats, accelerations: Floats, commands: Floats, dt: float, steps: int
) -> Floats:
    """The velocities (steps, N, 2) of N robots that nothing hinders. Their state (N, 2) is advanced in place."""
    history = np.empty((steps, len(commands), 2))
    for n in range(len(commands)):
        velocity, acceleration, command = velocities[n], accelerations[n], commands[n]
        for step in range(steps):
            for k in range(2):
                velocity[k], acceleration[k] = respond(axes[k], velocity[k], acceleration[k], command[k], dt)
            history[step, n] = velocity
    return history
