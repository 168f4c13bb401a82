"""What goes wrong in a lidar's scans: noise, beams with no return, and returns from the robot's own body."""

import math

import numpy as np

from navol.actors.conditions import Conditions
from navol.arrays import Bools, Floats
from navol.body import point_gap
from navol.robot.lidar import Lidar
from navol.types import Footprint

_NOISE = 2.5
"""A lidar's error is that of depth at 1 m times this, at any range."""
_SECTOR_DEGREES = 2.0, 5.0
_RANGES_TRIED = 64


class LidarFaults:
    """The faults of the lidars of N robots."""

    def __init__(
        self, lidar: Lidar, footprint: Footprint, conditions: Conditions, count: int, rng: np.random.Generator
    ) -> None:
        self._conditions, self._rng, self._beams_per_degree = conditions, rng, lidar.beams / lidar.fov
        self._body_returns = np.full((count, lidar.beams), np.inf, np.float32)
        self._ranges = np.linspace(0.02, footprint.radius + math.hypot(lidar.x, lidar.y), _RANGES_TRIED)
        directions = np.exp(1j * (lidar.angles(lidar.beams) + math.radians(lidar.yaw)))
        points = complex(lidar.x, lidar.y) + directions[:, None] * self._ranges
        body = footprint.body
        self._within_body = np.vectorize(lambda point: point_gap(body, point.real, point.imag) < 0)(points)
        """(B, R) whether each beam is within the footprint at each of `_ranges`."""

    def begin(self, slot: int) -> None:
        """Begin a disturbed episode."""
        rng, returns = self._rng, self._body_returns[slot]
        returns[:] = np.inf
        for _ in range(rng.integers(self._conditions.body_returns + 1)):
            first = rng.integers(len(returns))
            sector = slice(first, first + max(round(rng.uniform(*_SECTOR_DEGREES) * self._beams_per_degree), 1))
            if len(possible := self._ranges[self._within_body[sector].all(0)]):
                returns[sector] = rng.choice(possible)

    def spoil(self, ranges: Floats, chosen: Bools) -> None:
        """Change the `chosen` robots' scans (N, B) in place."""
        conditions, rng, true = self._conditions, self._rng, ranges[chosen]
        noisy = (true + _NOISE * conditions.depth_noise * rng.standard_normal(true.shape, np.float32)).clip(0)
        missing = rng.random(true.shape, np.float32) < conditions.missing_beams
        ranges[chosen] = np.where(missing, 0, np.minimum(noisy, self._body_returns[chosen]))
