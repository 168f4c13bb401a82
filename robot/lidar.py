"""A horizontal 360-degree lidar above the robot's centre.

Simulators and the policy's memory treat it as four depth cameras with one row each, so they need no lidar code.
"""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.robot.camera import Camera


@dataclass(frozen=True)
class Lidar:
    """The beams are evenly spaced, anticlockwise from straight behind the robot. A range of 0 means unknown."""

    height: float = 0.2
    """Metres above the floor."""
    beams: int = 180
    near: float = 0.05
    far: float = 12.0

    def __post_init__(self) -> None:
        require(16 <= self.beams <= 2048, f"lidar.beams must be from 16 to 2048, not {self.beams}")
        require(0 < self.height <= 5, f"lidar.height must be above 0 and up to 5 m, not {self.height}")
        require(0 <= self.near < self.far <= 100, "the lidar needs 0 <= near < far <= 100 m")

    @property
    def faces(self) -> tuple[Camera, ...]:
        """The four cameras that stand for the lidar: facing back, right, forward and left."""
        return tuple(Camera(90, 10, self.height, near=0, far=self.far, yaw=yaw) for yaw in (-180, -90, 0, 90))

    def to_ranges(self, faces: Floats) -> Floats:
        """Convert the depths (N, 4, W) of the four `faces` to ranges (N, beams), in metres."""
        width, quarters = faces.shape[2], 4 * np.arange(self.beams) / self.beams
        face = np.rint(quarters).astype(int)
        column = ((1 - np.tan((quarters - face) * math.pi / 2)) * width / 2).astype(int).clip(0, width - 1)
        ranges = faces[:, face % 4, column] * np.hypot(1, _tangents(width)[column]).astype(np.float32)
        return ranges * ((ranges >= self.near) & (ranges <= self.far))

    def to_faces(self, ranges: Floats) -> Floats:
        """Convert ranges (N, beams) to the depths (N, 4, W) of the four `faces`, with about one column per beam."""
        beams = ranges.shape[1]
        angles = np.arctan(_tangents(round(beams / 4)))
        beam = np.rint((np.arange(4)[:, None] / 4 + angles / math.tau) * beams).astype(int) % beams
        return (ranges[:, beam] * np.cos(angles)).astype(np.float32)


def _tangents(width: int) -> Floats:
    return 1 - (2 * np.arange(width) + 1) / width
