"""Each robot's velocity: the measured one, unless the poses contradict it."""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.frames import wrap
from navol.robot.dynamics import MIN_VELOCITY
from navol.robot.settings import Robot
from navol.runtime.stops import SANE

_MEASURED, _VELOCITY, _SURPLUS, _TRAVEL, _FIELDS = 3, 5, 7, 9, 11
"""A robot's state begins with its last pose. Then, for both axes, it holds the last measured and believed velocity, how
much further the poses have lately gone than the measured velocities, and how far both have gone.
"""
_MEMORY_SECONDS = 2.0
_LEAST_SURPLUS = (0.12, 0.3)
"""Metres and radians that are no contradiction yet."""
_LEAST_MOTION = (0.02, 0.06)


class VelocityEstimator:
    def __init__(self, robot: Robot, count: int) -> None:
        self._limits = robot.axes[:, MIN_VELOCITY:].copy()
        self._state, self._pending = np.zeros((count, _FIELDS)), np.zeros((count, _FIELDS))
        self._state[:, :_MEASURED] = np.nan
        self.contradicted = np.zeros(count, bool)

    def reset(self, slots: int | slice | list[int]) -> None:
        self._state[slots] = 0.0
        self._state[slots, :_MEASURED] = np.nan

    def estimate(self, poses: Floats, measured: Floats | None, seconds: float) -> Floats:
        """Velocities (N, 2), or NaN where the `measured` one is no number. `seconds` is 0 if the poses are not new."""
        self._pending[:] = self._state
        given = np.zeros((len(poses), 2)) if measured is None else np.asarray(measured, np.float64)
        poses = np.asarray(poses, np.float64)
        return _estimate(self._pending, poses, given, measured is not None, seconds, self._limits, self.contradicted)

    def commit(self) -> None:
        """Make the last estimate the one that the next builds on."""
        self._state[:] = self._pending


@kernel
def _estimate(
    states: Floats, poses: Floats, given: Floats, measures: bool, seconds: float, limits: Floats, contradicted: Bools
) -> Floats:
    velocities, kept = np.empty((len(poses), 2)), math.exp(-seconds / _MEMORY_SECONDS)
    for n in range(len(poses)):
        state, turn = states[n], wrap(poses[n, 2] - states[n, 2])
        dx, dy, heading = poses[n, 0] - state[0], poses[n, 1] - state[1], state[2] + turn / 2
        motion = dx * math.cos(heading) + dy * math.sin(heading), turn
        known, contradicted[n] = abs(motion[0]) + abs(motion[1]) < SANE, False
        for axis in range(2):
            lowest, highest = limits[axis, 0], limits[axis, 1]
            measured, last = min(max(given[n, axis], lowest), highest), state[_MEASURED + axis]
            velocity = state[_VELOCITY + axis] if known and not seconds else 0.0
            if known and seconds:
                velocity = min(max(motion[axis] / seconds, lowest), highest)
            if measures and not abs(given[n, axis]) < SANE:
                velocities[n, axis] = np.nan
                continue
            if measures:
                mean = (measured + last) / 2
                if known:
                    state[_SURPLUS + axis] = kept * state[_SURPLUS + axis] + (velocity - mean) * seconds
                    state[_TRAVEL + axis] = kept * state[_TRAVEL + axis] + (abs(velocity) + abs(mean)) * seconds
                wrong = abs(state[_SURPLUS + axis]) > _LEAST_SURPLUS[axis] + 0.2 * state[_TRAVEL + axis]
                # Until that shows, a velocity that is stuck at zero must not pass for a stall.
                stuck = abs(velocity) > _LEAST_MOTION[axis] and max(abs(measured), abs(last)) < 0.1 * abs(velocity)
                contradicted[n] |= wrong
                velocity = velocity if known and (wrong or stuck) else measured
            state[_MEASURED + axis] = measured
            state[_VELOCITY + axis] = velocities[n, axis] = velocity
        if seconds or not known:
            state[:_MEASURED] = poses[n]
    return velocities
