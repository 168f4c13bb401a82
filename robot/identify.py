"""System identification: fits a robot's response to a log, by replaying the log's commands through the model."""

import math
from dataclasses import astuple, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from navol.arrays import Floats, kernel
from navol.errors import require
from navol.robot.drive_log import DriveLog
from navol.robot.dynamics import (
    DAMPING,
    LINEAR_AXIS,
    LONGEST_DELAY,
    RATE,
    SPEEDING_LIMIT,
    Response,
    respond,
    shortest_time,
)
from navol.robot.settings import Robot

AXES = (("linear", "max_speed", "m/s"), ("angular", "max_turn_rate", "rad/s"))
_BOUNDS = np.array([(0.04, 3), (0.04, 3), (0.2, 3), (0.05, 50), (0.05, 50), (0.02, 10), (0.02, 10)]).T
"""Lower and upper bounds (2, 7) of the fitted values: the five fields of `Response`, then the top velocities."""
_TOP, _TOP_REVERSE = 5, 6
"""Their places among the values. The second is fitted only for the linear axis, and only if the log reverses."""
_STARTS = ((0.15, 1.5), (0.3, 1.0), (0.3, 3.0), (0.6, 1.0))
"""Initial guesses: a response time in seconds, and an acceleration limit in top velocities per second."""


class Fit(NamedTuple):
    robot: Robot
    velocities: Floats
    """(T, 2) the velocities that the fitted response predicts at the log's times."""
    unreached: list[str]
    """The names of the limits that the log never reached. Each is left at least as high as it was."""


def identify(log: DriveLog, base: Robot) -> Fit:
    """Fit the response, the top velocities and the delay to `log`. All other settings are taken from `base`.

    `max_reverse_speed` also says how fast the robot is allowed to reverse, so a log may lower it but never raises it.
    """
    robot = base
    curves = []
    delays = []
    unreached = []
    for axis, (name, top_name, _) in enumerate(AXES):
        axis_fit = _AxisFit(log.times, log.commands[:, axis], log.velocities[:, axis], name)
        values, delay = axis_fit.fit()
        curves.append(axis_fit.velocities(values, delay))
        delays.append(delay)
        names = [*(f"{name}.{field.name}" for field in fields(Response)), top_name]
        given = (*astuple(getattr(base, name)), getattr(base, top_name))
        for k in range(SPEEDING_LIMIT, _TOP + 1):  # Both acceleration limits, and the top velocity.
            if not axis_fit.reaches_limit(k, values, delay):
                unreached.append(names[k])
                values[k] = max(given[k], axis_fit.peak_use(k, values))
        *response, top = (float(f"{value:.4g}") for value in values[: _TOP + 1])
        shortest = shortest_time(response[DAMPING]) + 1e-4
        response[:DAMPING] = (max(time, round(shortest, 4)) for time in response[:DAMPING])
        changes: dict[str, Any] = {name: Response(*response), top_name: top}
        if axis == LINEAR_AXIS:
            changes["max_reverse_speed"] = min(base.max_reverse_speed, top, axis_fit.reverse_limit(values, delay))
        robot = replace(robot, **changes)
    return Fit(replace(robot, delay=round(max(float(np.mean(delays)), 0.0), 3)), np.column_stack(curves), unreached)


class _AxisFit:
    """Fits the response of one axis, linear or angular, to its commands and measured velocities."""

    def __init__(self, times: Floats, commands: Floats, measured: Floats, name: str) -> None:
        self._times = times
        self._measured = measured
        self._name = name
        self._ticks = np.arange(int(times[-1] * RATE) + 5) / RATE
        self._commands = commands[times.searchsorted(self._ticks + 0.002, "right") - 1]  # Stamps are rounded.
        require(np.ptp(commands) > 0.05, f"the {name} command never changes: drive with steps of several sizes")

    def velocities(self, values: Floats, delay: float) -> Floats:
        return np.interp(self._times - delay, self._ticks, self._simulate(values))

    def fit(self) -> tuple[Floats, float]:
        """Return the best values (6,) or (7,), in the order of `_BOUNDS`, and the delay in seconds."""

        def residuals(x: Floats) -> Floats:
            return self.velocities(np.exp(x[:-1]), x[-1]) - self._measured

        def jacobian(x: Floats) -> Floats:
            """Use wide finite differences: the response switches between two regimes, so it is not smooth."""
            return np.column_stack(
                [(residuals(x + step) - residuals(x - step)) / 0.02 for step in 0.01 * np.eye(len(x))]
            )

        top = np.clip(np.quantile(np.abs(self._measured), 0.95), 0.05, 9)
        tops = [top]
        if self._name == "linear" and self._commands.min() < 0:
            tops.append(max(-np.quantile(self._measured, 0.02), 0.05))
        # Some loggers write a command beside the velocity that it led to, which looks like a delay below zero.
        bounds = np.column_stack([np.log(_BOUNDS[:, : _TOP + len(tops)]), (-0.12, LONGEST_DELAY)])
        starts = [
            [*np.log([time, time, 0.8, limit * top, limit * top, *tops]).clip(*bounds[:, :-1]), 0.03]
            for time, limit in _STARTS
        ]
        fits = [
            least_squares(residuals, x, jacobian, bounds, loss="soft_l1", f_scale=0.1 * top, max_nfev=60)
            for x in starts
        ]
        best = min(fits, key=lambda fit: fit.cost)
        require(
            np.median(best.fun**2) < 0.2 * self._measured.var(),
            f"the {self._name} velocity does not follow its command: check the columns, their signs and their units",
        )
        return np.exp(best.x[:-1]), float(best.x[-1])

    def reaches_limit(self, k: int, values: Floats, delay: float) -> bool:
        """Whether the fit is clearly worse without the limit `values[k]`."""
        lifted = np.where(np.arange(len(values)) == k, 100.0, values)
        with_it, without = (np.square(self.velocities(v, delay) - self._measured) for v in (values, lifted))
        return bool(without.sum() - with_it.sum() > 25 * max(with_it.mean(), 1e-8))

    def reverse_limit(self, values: Floats, delay: float) -> float:
        """Return the top speed in reverse, which is infinite if the log never runs into it."""
        reached = len(values) > _TOP_REVERSE and self.reaches_limit(_TOP_REVERSE, values, delay)
        return round(float(values[_TOP_REVERSE]), 3) if reached else math.inf

    def peak_use(self, k: int, values: Floats) -> float:
        """Return the largest command if `values[k]` is the top velocity, and else the largest acceleration."""
        simulated = self._simulate(values)
        return float(np.abs(self._commands).max() if k == _TOP else np.abs(np.diff(simulated)).max() * RATE)

    def _simulate(self, values: Floats) -> Floats:
        lowest = -values[-1] if len(values) > _TOP_REVERSE or self._name == "angular" else 0.0
        return _drive(np.array([*values[:_TOP], lowest, values[_TOP]]), self._commands, float(self._measured[0]))


@kernel
def _drive(axis: Floats, commands: Floats, velocity: float) -> Floats:
    """Simulate `commands` (T,) from an initial `velocity`. Returns the velocity (T,) at the start of each step."""
    simulated, acceleration = np.empty(len(commands)), 0.0
    for step in range(len(commands)):
        simulated[step] = velocity
        velocity, acceleration = respond(axis, velocity, acceleration, commands[step], 1 / RATE)
    return simulated
