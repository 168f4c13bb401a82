"""Where a robot will be, and how it will be moving, by the time that a new command reaches its base."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS, RATE, respond
from navol.robot.settings import Robot

STATE_FIELDS = 8
X, Y, YAW, SPEED, TURN_RATE, ACCELERATION, TURN_ACCELERATION, LAST_TURN_RATE = range(STATE_FIELDS)
"""A robot's state of motion, and the turn rate that it was last sent."""
_HISTORY = 64
"""Commands that are kept: enough for the longest delay and the oldest frame at 30 Hz."""
_LONGEST = 1.5
"""Seconds beyond which nothing is predicted."""


class Predictor:
    """It keeps the commands that were sent to `count` robots, since some of those are still on their way."""

    def __init__(self, robot: Robot, count: int) -> None:
        self._axes = robot.axes
        self._commands, self._sent = np.zeros((count, _HISTORY, 2)), np.full(_HISTORY, -np.inf)  # Newest first.
        self._states, self._measured = np.zeros((count, STATE_FIELDS)), 0.0

    def reset(self, slots: int | slice) -> None:
        self._commands[slots] = self._states[slots] = 0.0

    def predict(self, velocities: Floats, measured: float, now: float, delays: Floats) -> Floats:
        """The states (N, 8) at `now` plus `delays` (N,), in the frames that the robots had at the time `measured`.

        No sensor gives the accelerations: they follow from the commands.
        """
        history, since, self._measured = (self._commands, self._sent), self._measured, measured
        return _predict(
            self._states,
            np.where(np.isnan(velocities), 0.0, velocities),
            history,
            self._axes,
            (since, measured, now),
            delays,
        )

    def record(self, commands: Floats, now: float) -> None:
        self._commands[:, 1:], self._sent[1:] = self._commands[:, :-1], self._sent[:-1]
        self._commands[:, 0], self._sent[0] = commands, now


@kernel
def advance(state: Floats, axes: Floats, speed: float, turn_rate: float, dt: float) -> None:
    """Move a state on by `dt` seconds under a command."""
    state[SPEED], state[ACCELERATION] = respond(axes[LINEAR_AXIS], state[SPEED], state[ACCELERATION], speed, dt)
    state[TURN_RATE], state[TURN_ACCELERATION] = respond(
        axes[ANGULAR_AXIS], state[TURN_RATE], state[TURN_ACCELERATION], turn_rate, dt
    )
    state[YAW] += state[TURN_RATE] * dt
    state[X] += state[SPEED] * dt * math.cos(state[YAW])
    state[Y] += state[SPEED] * dt * math.sin(state[YAW])


@kernel
def _predict(
    states: Floats,
    velocities: Floats,
    history: tuple[Floats, Floats],
    axes: Floats,
    times: tuple[float, float, float],
    delays: Floats,
) -> Floats:
    (commands, sent), (since, measured, now) = history, times
    predicted = np.empty_like(states)
    for n in range(len(states)):
        state = states[n]
        _replay(state, axes, commands[n], sent, since - delays[n], measured - delays[n])
        state[:SPEED] = 0.0
        state[SPEED], state[TURN_RATE] = velocities[n, 0], velocities[n, 1]
        state[LAST_TURN_RATE] = commands[n, 0, ANGULAR_AXIS]
        predicted[n] = state
        _replay(predicted[n], axes, commands[n], sent, measured - delays[n], now)
    return predicted


@kernel
def _replay(state: Floats, axes: Floats, commands: Floats, sent: Floats, start: float, end: float) -> None:
    """Advance a state through the commands that were in force at the sender from one time to another."""
    start = max(start, end - _LONGEST)
    steps, k = math.ceil((end - start) * RATE - 1e-3), len(sent) - 1
    for step in range(steps):
        dt = (end - start) / steps
        while k > 0 and sent[k - 1] <= start + (step + 0.5) * dt:
            k -= 1
        advance(state, axes, commands[k, 0], commands[k, 1], dt)
