"""The MPC solver: it fits a unicycle's next commands to a reference by Gauss-Newton, within the velocity limits."""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats, kernel
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS

REFERENCE_COLUMNS = 6
X, Y, DIRECTION, HEADING, SPEED, TURN_RATE = range(REFERENCE_COLUMNS)
"""The columns of a reference trajectory. `DIRECTION` is that of the path, and `HEADING` that of the robot."""


class Problem(NamedTuple):
    """The parameters that all solves share, for a horizon of S periods. Weights are square roots of the cost's."""

    models: Floats
    """(2, S, S or more) for each axis, the linear map from the periods' commands to the periods' mean velocities."""
    limits: Floats
    """(2, 2) the lowest and highest speed, then the lowest and highest turn rate."""
    weights: Floats
    """(S, 3) weights of the along-track, cross-track and heading errors at the end of each period."""
    efforts: Floats
    """(2,) weights of the differences between the commanded and the reference speed and turn rate."""
    period: float
    lead: float
    """The fraction of a period at which the heading is taken to move the robot: 0.5 is the midpoint rule, 0 Euler."""
    iterations: int
    """Gauss-Newton iterations."""
    sweeps: int
    """Coordinate descent passes in each iteration."""
    smoothing: float = 0.0
    """The weight of the change in the commanded turn rate from one period to the next."""


@kernel
def solve(problem: Problem, reference: Floats, coasting: Floats, commands: Floats, last_turn_rate: float) -> None:
    """Improve `commands` (2S,) in place, for a robot at the origin. They are S speeds and then S turn rates.

    `reference` (S, 6) has x, y, the path's direction, heading, speed and turn rate. `coasting` (2, S) has the mean
    velocities that the robot would have if all commands were zero. `last_turn_rate` is the one that it was last sent.
    """
    models, limits, weights, efforts, period, lead, iterations, sweeps, smoothing = problem
    steps = len(reference)
    size = 2 * steps
    workspace = np.empty((size + 6, size))
    hessian = workspace[:size]
    slopes = workspace[size : size + 3]
    gradient = workspace[-3]
    row = workspace[-2]
    inverse = workspace[-1]
    dx, dy, dheading = slopes[0], slopes[1], slopes[2]
    for _ in range(iterations):
        hessian[:], slopes[:] = 0.0, 0.0
        for axis in range(2):
            for step in range(steps):
                i = axis * steps + step
                hessian[i, i] = efforts[axis] ** 2
                gradient[i] = hessian[i, i] * (commands[i] - reference[step, SPEED + axis])
        for i in range(steps, size):
            change = smoothing**2 * (commands[i] - (commands[i - 1] if i > steps else last_turn_rate))
            gradient[i] += change
            hessian[i, i] += smoothing**2
            if i > steps:
                gradient[i - 1] -= change
                hessian[i - 1, i - 1] += smoothing**2
                hessian[i, i - 1] = hessian[i - 1, i] = -(smoothing**2)
        x = y = heading = 0.0
        for step in range(steps):
            speed, turn_rate = coasting[LINEAR_AXIS, step], coasting[ANGULAR_AXIS, step]
            for j in range(step + 1):
                speed += models[LINEAR_AXIS, step, j] * commands[j]
                turn_rate += models[ANGULAR_AXIS, step, j] * commands[steps + j]
            midway = heading + turn_rate * period * lead
            cos, sin = math.cos(midway) * period, math.sin(midway) * period
            x, y, heading = x + speed * cos, y + speed * sin, heading + turn_rate * period
            for j in range(step + 1):
                dmidway = dheading[steps + j] + models[ANGULAR_AXIS, step, j] * period * lead
                dx[j] += models[LINEAR_AXIS, step, j] * cos
                dy[j] += models[LINEAR_AXIS, step, j] * sin
                dx[steps + j] -= speed * sin * dmidway
                dy[steps + j] += speed * cos * dmidway
                dheading[steps + j] += models[ANGULAR_AXIS, step, j] * period
            errors = x - reference[step, X], y - reference[step, Y], heading - reference[step, HEADING]
            cos, sin = math.cos(reference[step, DIRECTION]), math.sin(reference[step, DIRECTION])
            for k, (a, b, c) in enumerate(((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0))):
                weight = weights[step, k]
                if weight != 0:
                    residual = weight * (a * errors[0] + b * errors[1] + c * errors[2])
                    for i in range(size):
                        row[i] = weight * (a * dx[i] + b * dy[i] + c * dheading[i])
                    _add_residual(hessian, gradient, row, residual)
        for i in range(size):
            inverse[i] = 1 / hessian[i, i]
        for _ in range(sweeps):  # Coordinate descent keeps to the limits exactly.
            for i in range(size):
                axis = int(i >= steps)
                change = (
                    min(max(commands[i] - gradient[i] * inverse[i], limits[axis, 0]), limits[axis, 1]) - commands[i]
                )
                if change != 0:
                    commands[i] += change
                    for j in range(size):
                        gradient[j] += hessian[i, j] * change


@kernel
def _add_residual(hessian: Floats, gradient: Floats, slopes: Floats, residual: float) -> None:
    for i in range(len(slopes)):
        slope = slopes[i]
        if slope != 0:  # A later command has no effect on an earlier error.
            gradient[i] += slope * residual
            for j in range(len(slopes)):
                hessian[i, j] += slope * slopes[j]
