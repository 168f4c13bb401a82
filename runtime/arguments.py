"""Checking the arguments of `Navigator`, and making each a batch of one."""

import numpy as np
from numpy.typing import ArrayLike

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.robot.lidar import MOST_BEAMS
from navol.types import GoalKind

MOST_PIXELS = 8192 * 8192


def numbers(values: ArrayLike, length: int, name: str) -> Floats:
    """The values as an array (1, length)."""
    row = _floats(values, f"{name} must be {length} numbers")
    require(row.shape == (length,), f"{name} must be {length} numbers, not an array of shape {row.shape}")
    return row[None]


def goal_pose(values: ArrayLike) -> tuple[Floats, Floats | None]:
    """A goal's position (1, 2), and its heading (1,) if it has one."""
    row = _floats(values, "goal must be 2 numbers, or 3 with a heading")
    require(
        row.shape in ((2,), (3,)), f"goal must be 2 numbers, or 3 with a heading, not an array of shape {row.shape}"
    )
    return row[None, :2], row[2:] if len(row) == 3 else None


def goal_tolerance(value: float) -> float:
    metres = _floats(value, "tolerance must be a number of metres")
    require(metres.size == 1 and 0.02 <= metres.item() <= 10, f"tolerance must be from 0.02 to 10 m, not {value}")
    return metres.item()


def body_tilt(values: ArrayLike) -> Floats:
    tilt = numbers(values, 2, "tilt")
    require(
        not (np.isfinite(tilt) & (np.abs(tilt) > 1)).any(), f"tilt must be in radians, and {tilt[0].tolist()} is over 1"
    )
    return tilt


def flag(value: object, name: str) -> np.bool_:
    require(
        value is None or isinstance(value, (bool, int, np.bool_, np.integer)),
        f"{name} must be True or False, not {value!r}",
    )
    return np.bool_(bool(value))


def laser_scan(values: ArrayLike) -> Floats:
    ranges = _floats(values, "ranges must be numbers")
    require(
        ranges.ndim == 1 and 16 <= ranges.size <= MOST_BEAMS,
        f"ranges must be from 16 to {MOST_BEAMS:,} numbers, not an array of shape {ranges.shape}",
    )
    return ranges[None]


def seconds(value: float | None, name: str) -> float | None:
    if value is None:
        return None
    number = _floats(value, f"{name} must be a number of seconds")
    require(number.size == 1, f"{name} must be one number of seconds, not {number.size}")
    return number.item()


def picture(values: ArrayLike | None, name: str) -> Array | None:
    if values is None:
        return None
    pixels = np.asarray(values)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise NavolError(
            f"{name} must be bytes of the shape (height, width, 3), not {pixels.dtype} of the shape {pixels.shape}"
        )
    return pixels[None]


def goal_kind(point: bool, image: bool, pixel: bool) -> GoalKind:
    require(not (pixel and (point or image)), "goal_pixel goes with no other goal: give goal=None and no goal_image")
    if image:
        return "image+point" if point else "image"
    return "point" if point else "pixel" if pixel else "none"


def depth_frame(frame: ArrayLike) -> Array:
    """The frame as an array (1, H, W), in its own type."""
    depth = np.asarray(frame)
    depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
    require(depth.ndim == 2 and min(depth.shape) > 1, f"depth must have the shape (height, width), not {depth.shape}")
    require(depth.size <= MOST_PIXELS, f"a depth frame may have up to {MOST_PIXELS:,} pixels, not {depth.size:,}")
    if depth.dtype.type is not np.uint16 and depth.dtype.kind != "f":  # Not `require`: naming a dtype is slow.
        raise NavolError(f"depth must be float metres or uint16 mm, not {depth.dtype}")
    return depth[None]


def calibration(intrinsics: ArrayLike) -> Floats:
    """navol's fx, fy, cx, cy from OpenCV's. OpenCV counts from the first pixel's centre, and navol from its corner."""
    given = _floats(intrinsics, "intrinsics must be numbers").ravel()
    require(given.size in (4, 9), f"intrinsics must be (fx, fy, cx, cy) or a 3 x 3 matrix, not {given.size} numbers")
    given = given[[0, 4, 2, 5]] if given.size == 9 else given
    require(np.isfinite(given).all() and given.min() > 0, f"fx, fy, cx and cy must be above 0, not {given.tolist()}")
    return given + np.array([0, 0, 0.5, 0.5])


def _floats(values: ArrayLike, complaint: str) -> Floats:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise NavolError(f"{complaint}: {error}") from error
