"""A level lidar that scans one plane.

A simulator draws it as four depth cameras with one row each, so that it needs no lidar code.
"""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.robot.camera import Camera

MOST_BEAMS = 16384


@dataclass(frozen=True)
class Lidar:
    height: float = 0.2
    """Metres above the floor."""
    beams: int = 180
    """How many a simulator draws. A real scan may have any number."""
    near: float = 0.05
    far: float = 12.0
    x: float = 0.0
    """Metres ahead of the robot's centre."""
    y: float = 0.0
    """Metres to its left."""
    yaw: float = 0.0
    """Degrees to the left of straight ahead at which the middle of its field of view points."""
    fov: float = 360.0
    """Degrees."""

    def __post_init__(self) -> None:
        require(16 <= self.beams <= MOST_BEAMS, f"lidar.beams must be from 16 to {MOST_BEAMS}, not {self.beams}")
        require(0 < self.height <= 5, f"lidar.height must be above 0 and up to 5 m, not {self.height}")
        require(0 <= self.near < self.far <= 100, "the lidar needs 0 <= near < far <= 100 m")
        require(math.hypot(self.x, self.y) <= 2, "a lidar must be within 2 m of the robot's centre")
        require(abs(self.yaw) <= 360, f"lidar.yaw must be within 360 degrees, not {self.yaw}")
        require(30 <= self.fov <= 360, f"lidar.fov must be from 30 to 360 degrees, not {self.fov}")

    def angles(self, beams: int) -> Floats:
        """Radians (beams,) from the middle of the field of view, anticlockwise.

        The first and the last beam lie on its edges. In a full circle the last is one step short of the first.
        """
        return np.linspace(-0.5, 0.5, beams, endpoint=self.fov < 360) * math.radians(self.fov)

    @property
    def faces(self) -> tuple[Camera, ...]:
        """The four cameras that stand for the lidar: facing its back, right, front and left."""
        yaws = (math.remainder(self.yaw + turn, 360) for turn in (-180, -90, 0, 90))
        return tuple(Camera(90, 10, self.height, near=0, far=self.far, x=self.x, y=self.y, yaw=yaw) for yaw in yaws)

    @property
    def face_width(self) -> int:
        """Pixels across a face, at which they are nowhere further apart than half the beams' spacing."""
        return math.ceil(self.beams * 240 / self.fov)

    def to_ranges(self, faces: Floats) -> Floats:
        """Convert the depths (N, 4, W) of the four `faces` to ranges (N, beams): infinite where nothing was hit."""
        width, quarters = faces.shape[2], self.angles(self.beams) / (math.pi / 2) + 2
        face = np.rint(quarters).astype(int)
        column = ((1 - np.tan((quarters - face) * math.pi / 2)) * width / 2).astype(int).clip(0, width - 1)
        ranges = faces[:, face % 4, column] * np.hypot(1, 1 - (2 * column + 1) / width).astype(np.float32)
        return np.where(ranges > 0, ranges, np.inf)
