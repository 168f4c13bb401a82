"""What one real robot's sensors give, checked and turned into a batch of one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.mapping.views import rescaled
from navol.policy.model import Model
from navol.robot.camera import Camera, fits
from navol.robot.settings import Robot
from navol.types import GoalKind, Observation, Sensors

MOST_PIXELS = 8192 * 8192
_BLIND_SHARE = 0.02
"""A covered depth camera still gives some speckle, in fewer of its pixels than this."""
_BLIND_CONTRAST = 8
"""And a covered colour camera some noise, with less than this between its darkest and brightest bytes."""


class Readings:
    def __init__(self, model: Model, intrinsics: ArrayLike | None) -> None:
        self._model, self._robot = model, model.robot
        self._intrinsics = None if intrinsics is None else _calibration(intrinsics)

    def main(self, depth: ArrayLike | None) -> tuple[Floats | None, Floats]:
        """The main camera's frame in metres, and its intrinsics."""
        camera, given = self._robot.camera, self._intrinsics
        if depth is None:
            return None, camera.intrinsics(1, 1)[None]
        frame = _checked(depth)
        _, height, width = frame.shape
        require(
            given is None or fits(given, width, height),
            f"the intrinsics are not those of a frame of {width} x {height}: their centre is far from its middle",
        )
        metres = self._in_metres(frame, camera)
        return metres, rescaled(camera.intrinsics(width, height) if given is None else given, frame, metres)[None]

    def more(self, frames: Sequence[ArrayLike]) -> tuple[Floats, ...]:
        cameras = self._robot.more_cameras
        require(len(frames) in (0, len(cameras)), f"more_depth must have {len(cameras)} frames, not {len(frames)}")
        return tuple(map(self._in_metres, map(_checked, frames), cameras))

    def lidar(self, ranges: ArrayLike | None) -> Floats | None:
        lidar = self._robot.lidar
        if ranges is None:
            return None
        if lidar is None:
            raise NavolError("ranges were given, and the policy's robot has no lidar")
        row = numbers(ranges, lidar.beams, "ranges")
        return np.where((row >= lidar.near) & (row <= lidar.far), row, 0.0)

    def _in_metres(self, frame: Array, camera: Camera) -> Floats:
        """It is made small first, since converting all of a large frame would take as long as the decision."""
        small = self._model.fit_frames(frame)
        return camera.in_range(small if small.dtype.kind == "f" else small * np.float32(0.001))


def blindness(observation: Observation, sensors: Sensors, robot: Robot) -> str | None:
    """Why the sensor that a policy chiefly drives by shows nothing, if that is so."""
    if sensors.depth:
        name, values = "depth camera", observation.depth
    elif sensors.lidar and robot.lidar:
        name, values = "lidar", observation.ranges
    else:
        dark = observation.rgb is None or np.ptp(observation.rgb) < _BLIND_CONTRAST
        return "the colour camera is blind: its frame is missing or blank" if dark else None
    if values is None or np.count_nonzero(values) < _BLIND_SHARE * values.size:
        return f"the {name} is blind: its reading is missing, blank or all out of its range"
    return None


def numbers(values: ArrayLike | None, length: int, name: str) -> Floats:
    """(1, length), with zeros for None."""
    try:
        row = np.zeros(length) if values is None else np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise NavolError(f"{name} must be {length} numbers: {error}") from error
    require(row.shape == (length,), f"{name} must be {length} numbers, not an array of shape {row.shape}")
    return row[None]


def picture(values: ArrayLike | None, name: str) -> Array | None:
    if values is None:
        return None
    pixels = np.asarray(values)
    require(
        pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) and pixels.size,
        f"{name} must be bytes of the shape (height, width, 3), not {pixels.dtype} of the shape {pixels.shape}",
    )
    return pixels[None]


def goal_kind(point: bool, image: bool, pixel: bool) -> GoalKind:
    require(not (pixel and (point or image)), "goal_pixel goes with no other goal: give goal=None and no goal_image")
    if image:
        return "image+point" if point else "image"
    return "point" if point else "pixel" if pixel else "none"


def _checked(frame: ArrayLike) -> Array:
    depth = np.asarray(frame)
    depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
    require(depth.ndim == 2 and min(depth.shape) > 1, f"depth must have the shape (height, width), not {depth.shape}")
    require(depth.size <= MOST_PIXELS, f"a depth frame may have up to {MOST_PIXELS:,} pixels, not {depth.size:,}")
    millimetres = depth.dtype.type is np.uint16
    require(millimetres or depth.dtype.kind == "f", f"depth must be float metres or uint16 mm, not {depth.dtype}")
    return depth[None]


def _calibration(intrinsics: ArrayLike) -> Floats:
    """OpenCV counts from the first pixel's centre, and navol from its corner."""
    given = np.asarray(intrinsics, np.float64).ravel()
    require(given.size in (4, 9), f"intrinsics must be (fx, fy, cx, cy) or a 3 x 3 matrix, not {given.size} numbers")
    given = given[[0, 4, 2, 5]] if given.size == 9 else given
    require(np.isfinite(given).all() and given.min() > 0, f"fx, fy, cx and cy must be above 0, not {given.tolist()}")
    return given + np.array([0, 0, 0.5, 0.5])
