"""The pipeline's sense of time, from whichever stamps a robot gives."""

from typing import NamedTuple

from navol.runtime.stops import SANE

_SHORTEST, _LONGEST = 0.005, 1.0
"""Seconds. A longer pause counts as the longest: all motion has settled by then."""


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
