"""The pipeline's sense of time, from whichever stamps a robot gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats
from navol.frames import relative_poses
from navol.robot.settings import Robot
from navol.runtime.stops import SANE

_SHORTEST, _LONGEST = 0.005, 1.0
"""Seconds. A longer pause counts as the longest: all motion has settled by then."""
_FEWEST_CALLS, _KEPT = 12, 0.98
_SLOWEST_SHARE, _FASTEST_SHARE = 0.45, 1.35
"""Of the motion that it asks for, a robot that is called once in each period gets a share between these."""


class Clock(NamedTuple):
    """The state at one call. Without stamps, calls are taken to be one period apart and their frames to be fresh."""

    elapsed: float
    """Seconds since the last call."""
    seconds: float = 0.0
    """Since the first call."""
    time: float | None = None
    """The frame's stamp."""
    now: float | None = None
    """The call's time on the stamps' clock, given or estimated."""
    repeats: int = 0
    """Earlier calls that had the same stamp."""

    @property
    def age(self) -> float:
        """Seconds since the frame was taken."""
        if self.time is None or self.now is None or not abs(self.now - self.time) < SANE:
            return 0.0
        return min(max(self.now - self.time, 0.0), _LONGEST)

    def next(self, time: float | None, now: float | None, period: float) -> "Clock":
        repeats = self.repeats + 1 if time is not None and time == self.time else 0
        if now is not None and self.now is not None:
            elapsed = now - self.now
        elif time is not None and self.time is not None:
            elapsed = self.elapsed if repeats else (time - self.time) / (self.repeats + 1)
        else:
            elapsed = period
        elapsed = min(max(elapsed, _SHORTEST), _LONGEST) if 0 < elapsed < SANE else period
        if now is None and time is not None:
            now = time + repeats * elapsed
        return Clock(elapsed, self.seconds + elapsed, time, now, repeats)


class CallRate:
    """Notices that a robot without stamps is not called once in each period, from how far it gets between calls."""

    def __init__(self, robot: Robot) -> None:
        self._period, self._tops = robot.period, np.array([robot.max_speed, robot.max_turn_rate])
        self._pose: Floats | None = None
        self._moved = self._asked = self._calls = 0.0
        self.interval: float | None = None
        """Seconds between calls, once they are plainly not the period."""

    def update(self, pose: Floats | None, command: Sequence[float]) -> None:
        """Take in a call's pose (1, 3), and the command that was sent at the last one."""
        last, self._pose = self._pose, pose
        if last is None or pose is None or not np.abs(pose - last).max() < 1:
            return
        moved = (np.abs(relative_poses(last, pose)[0, ::2]) / self._tops).sum()
        asked = (np.abs(command) / self._tops).sum()
        if moved < 1e-4 or asked < 0.3:  # A robot that is blocked or resting tells nothing.
            return
        self._moved, self._asked = _KEPT * self._moved + moved, _KEPT * self._asked + asked
        self._calls, seconds = self._calls + 1, self._moved / self._asked
        if self._calls >= _FEWEST_CALLS:
            plain = not _SLOWEST_SHARE < seconds / self._period < _FASTEST_SHARE
            self.interval = min(max(seconds, 1 / 30), 0.4) if plain else None
