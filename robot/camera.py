"""A pinhole camera on the robot."""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Floats, kernel
from navol.errors import require
from navol.frames import to_world
from navol.types import Sensors

HEIGHT, YAW, PITCH, ROLL = range(2, 6)
"""The columns of `Camera.eyes` that follow x and y."""


@dataclass(frozen=True)
class Camera:
    horizontal_fov: float = 87.0
    """Degrees."""
    vertical_fov: float = 58.0
    """Degrees."""
    height: float = 0.45
    """Metres above the floor."""
    pitch: float = 0.0
    """Degrees below level."""
    near: float = 0.2
    """Least depth that it reports, in metres."""
    far: float = 6.0
    """Greatest depth that it reports, in metres."""
    x: float = 0.0
    """Metres ahead of the robot's centre."""
    y: float = 0.0
    """Metres to its left."""
    yaw: float = 0.0
    """Degrees to the left of straight ahead."""
    roll: float = 0.0
    """Degrees by which its left side is raised."""
    depth: bool = True
    """False for a colour camera alone, such as a webcam."""

    def __post_init__(self) -> None:
        for angle in (self.horizontal_fov, self.vertical_fov):
            require(10 <= angle <= 170, f"a camera's field of view must be from 10 to 170 degrees, not {angle}")
        require(0 < self.height <= 5, f"the camera's height must be above 0 and up to 5 m, not {self.height}")
        require(abs(self.pitch) <= 60, f"the camera's pitch must be within 60 degrees of level, not {self.pitch}")
        require(0 <= self.near < self.far <= 100, "the camera needs 0 <= near < far <= 100 m")
        require(math.hypot(self.x, self.y) <= 2, "a camera must be within 2 m of the robot's centre")
        require(abs(self.yaw) <= 360, f"a camera's yaw must be within 360 degrees, not {self.yaw}")
        require(abs(self.roll) <= 15, f"a camera's roll must be within 15 degrees, not {self.roll}: rotate its frames")

    @property
    def mount(self) -> tuple[float, float]:
        """Height in metres and downward pitch in radians."""
        return self.height, math.radians(self.pitch)

    def intrinsics(self, width: int, height: int) -> Floats:
        """fx, fy, cx, cy for a picture of that many pixels."""
        across, down = (math.tan(math.radians(fov) / 2) for fov in (self.horizontal_fov, self.vertical_fov))
        return np.array([width / 2 / across, height / 2 / down, width / 2, height / 2])

    def height_for(self, width: int) -> int:
        """The height of a picture that has this width, square pixels and the camera's fields of view."""
        fx, fy, _, _ = self.intrinsics(1, 1)
        return math.ceil(width * fx / fy - 0.5)

    def eyes(self, poses: Floats, mounts: Floats | None = None, tilts: Floats | None = None) -> Floats:
        """The camera's x, y, height, yaw, pitch and roll (N, 6) on robots at `poses`.

        `mounts` (N, 2) replace its own. `tilts` (N, 2) are the small pitch and roll of each robot's body, in radians.
        """
        eyes, yaw = np.empty((len(poses), 6)), math.radians(self.yaw)
        eyes[:, :2] = to_world(poses, np.full((len(poses), 2), (self.x, self.y)))
        eyes[:, HEIGHT : PITCH + 1 : 2] = self.mount if mounts is None else mounts
        eyes[:, YAW], eyes[:, ROLL] = poses[:, 2] + yaw, math.radians(self.roll)
        if tilts is not None:
            eyes[:, PITCH:] += tilts @ np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
        return eyes

    def zoomed(self, sensors: Sensors, zooms: Floats) -> Floats:
        """The intrinsics (N, 4) with the focal lengths multiplied by `zooms` (N,)."""
        return self.intrinsics(sensors.width, sensors.height) * zooms[:, None] ** np.array([1, 1, 0, 0])

    def in_range(self, depth: Floats) -> Floats:
        """A copy with zeros for all that the camera cannot report, NaN and infinity among it."""
        return np.where((depth >= self.near) & (depth <= self.far), depth, 0).astype(np.float32, order="C", copy=False)


@dataclass(frozen=True)
class MountRange:
    """How far each training episode may move the camera from the robot's own mount."""

    height: tuple[float, float] = (-0.15, 0.3)
    """Metres added to its height. It stays at least 0.1 m above the floor."""
    pitch: tuple[float, float] = (-5.0, 15.0)
    """Degrees added to its downward pitch."""

    def __post_init__(self) -> None:
        require(-5 <= self.height[0] <= self.height[1] <= 5, "mounts.height must be low then high, within 5 m")
        require(-30 <= self.pitch[0] <= self.pitch[1] <= 30, "mounts.pitch must be low then high, within 30 degrees")

    def around(self, camera: Camera | None) -> dict[str, list[float]]:
        """The lowest and highest height (m) and pitch (degrees) that `camera` takes, if there is one."""
        if camera is None:
            return {}
        return {
            "height": [round(max(camera.height + change, 0.1), 6) for change in self.height],
            "pitch": [camera.pitch + change for change in self.pitch],
        }

    def draw(self, camera: Camera | None, rng: np.random.Generator) -> tuple[float, float] | None:
        if camera is None:
            return None
        height, pitch = (rng.uniform(low, high) for low, high in self.around(camera).values())
        return height, math.radians(pitch)


def fits(intrinsics: Floats, width: int, height: int) -> bool:
    """Whether fx, fy, cx, cy can be those of a frame of that size."""
    return bool(intrinsics[:2].min() > 0 and np.abs(intrinsics[2:] / (width, height) - 0.5).max() <= 0.15)


def rescaled(intrinsics: Floats, before: tuple[int, ...], after: tuple[int, ...]) -> Floats:
    """The intrinsics (..., 4) of frames that have been resized from one shape (N, H, W, ...) to another."""
    across, down = after[2] / before[2], after[1] / before[1]
    return intrinsics * (across, down, across, down)


@kernel
def pixel_slopes(intrinsics: Floats, width: int, height: int) -> tuple[Floats, Floats]:
    """In the camera's own frame, the ray of pixel (row, column) at unit depth is (1, left[column], up[row])."""
    left = (intrinsics[2] - 0.5 - np.arange(width)) / intrinsics[0]
    return left, (intrinsics[3] - 0.5 - np.arange(height)) / intrinsics[1]


@kernel
def rotation(yaw: float, pitch: float, roll: float) -> Floats:
    """The matrix (3, 3) whose columns are a camera's forward, left and up axes."""
    cy, sy, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    cr, sr = math.cos(roll), math.sin(roll)
    return np.array(
        (
            (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
            (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
            (-sp, cp * sr, cp * cr),
        )
    )
