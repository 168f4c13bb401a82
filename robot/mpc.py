"""The solver of the tracker: a unicycle's next commands, fitted to a reference by Gauss-Newton within their limits."""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats, kernel


class Problem(NamedTuple):
    """What is the same at every solve, over S periods. The weights are square roots of those in the cost."""

    models: Floats
    """(2, S, S or more) for each axis, the share of each period's command in each period's mean velocity."""
    limits: Floats
    """(2, 2) the lowest and highest speed and turn rate."""
    weights: Floats
    """(S, 3) of the errors along the path, across it and of heading, at the end of each period."""
    efforts: Floats
    """(2,) of the speed and turn commands' departures from the reference's."""
    period: float
    lead: float
    """How far through a period the heading is taken that moves the robot: 0.5 is the midpoint rule, and 0 Euler's."""
    iterations: int
    sweeps: int


@kernel
def solve(problem: Problem, reference: Floats, coasting: Floats, commands: Floats) -> None:
    """Improve `commands` (2S,), the speeds and then the turn rates, for a robot at the origin.

    `reference` (S, 6) has x, y, the path's direction, heading, speed and turn rate. `coasting` (2, S) has the mean
    velocities that the robot would have with no commands.
    """
    models, limits, weights, efforts, period, lead, iterations, sweeps = problem
    steps = len(reference)
    size = 2 * steps
    room = np.empty((size + 6, size))
    hessian, slopes, gradient, row, inverse = room[:size], room[size : size + 3], room[-3], room[-2], room[-1]
    dx, dy, dheading = slopes[0], slopes[1], slopes[2]
    for _ in range(iterations):
        hessian[:], slopes[:] = 0.0, 0.0
        for axis in range(2):
            for step in range(steps):
                i = axis * steps + step
                hessian[i, i] = efforts[axis] ** 2
                gradient[i] = hessian[i, i] * (commands[i] - reference[step, 4 + axis])
        x = y = heading = 0.0
        for step in range(steps):
            speed, turn_rate = coasting[0, step], coasting[1, step]
            for j in range(step + 1):
                speed += models[0, step, j] * commands[j]
                turn_rate += models[1, step, j] * commands[steps + j]
            midway = heading + turn_rate * period * lead
            cos, sin = math.cos(midway) * period, math.sin(midway) * period
            x, y, heading = x + speed * cos, y + speed * sin, heading + turn_rate * period
            for j in range(step + 1):
                dmidway = dheading[steps + j] + models[1, step, j] * period * lead
                dx[j] += models[0, step, j] * cos
                dy[j] += models[0, step, j] * sin
                dx[steps + j] -= speed * sin * dmidway
                dy[steps + j] += speed * cos * dmidway
                dheading[steps + j] += models[1, step, j] * period
            errors = x - reference[step, 0], y - reference[step, 1], heading - reference[step, 3]
            cos, sin = math.cos(reference[step, 2]), math.sin(reference[step, 2])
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
        if slope != 0:  # A later command has no part in an earlier error.
            gradient[i] += slope * residual
            for j in range(len(slopes)):
                hessian[i, j] += slope * slopes[j]
