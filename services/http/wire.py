"""How the protocol writes pictures and paths. The frames of B robots travel as one picture, stacked top to bottom."""

import io

import numpy as np
from PIL import Image

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.robot.camera import Camera
from navol.robot.paths import points_along
from navol.robot.settings import Robot

WAYPOINTS, CANDIDATES = 24, 16
_UNITS_PER_METRE, _SATURATED = 10_000, 65_535
DEPTH_UNIT = 1 / _UNITS_PER_METRE
_MOST_PIXELS = 64 << 20


def camera_of(robot: Robot) -> Camera:
    """The camera whose frames the protocol carries. A robot with none is refused."""
    if robot.camera is None:
        raise NavolError(
            "NavDP's HTTP protocol carries only a camera's frames, and this robot has no camera: choose another --robot"
        )
    return robot.camera


def encode_colour(rgb: Array) -> bytes:
    """NavDP's client hands RGB to an encoder that expects BGR, so its files have red and blue exchanged."""
    count, height, width, _ = rgb.shape
    picture = Image.frombuffer("RGB", (width, count * height), np.ascontiguousarray(rgb), "raw", "BGR", 0, 1)
    return _encode(picture, format="JPEG", quality=95)


def decode_colour(file: bytes, count: int, name: str) -> Array:
    return _unstack(np.asarray(_open(file, name).convert("RGB"))[..., ::-1], count, name)


def encode_depth(metres: Floats) -> bytes:
    units = np.concatenate([(frame * _UNITS_PER_METRE).round().clip(0, _SATURATED).astype("u2") for frame in metres])
    return _encode(Image.fromarray(units), format="PNG", compress_level=1)


def decode_depth(file: bytes, count: int) -> Array:
    """Frames (N, H, W) in `DEPTH_UNIT`. A saturated pixel says only that nothing is near, so it becomes 0, unknown."""
    picture = _open(file, "depth")
    require(picture.mode in ("I;16", "I"), "depth must be a 16-bit PNG of one channel, in tenths of a millimetre")
    units = np.asarray(picture)
    return _unstack(units * (units < _SATURATED), count, "depth")


def to_waypoints(paths: Floats) -> Floats:
    """Paths (..., H, 2) that begin at the robot, with the protocol's number of waypoints."""
    return points_along(paths, np.arange(1, WAYPOINTS + 1) * paths.shape[-2] / WAYPOINTS)


def _encode(picture: Image.Image, **options: object) -> bytes:
    file = io.BytesIO()
    picture.save(file, **options)  # type: ignore[arg-type]
    return file.getvalue()


def _open(file: bytes, name: str) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(file), formats=("JPEG", "PNG"))
        require(picture.width * picture.height <= _MOST_PIXELS, f"{name} has over {_MOST_PIXELS:,} pixels")
        picture.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise NavolError(f"{name} is not a whole JPEG or PNG file of up to {_MOST_PIXELS:,} pixels") from error
    return picture


def _unstack(picture: Array, count: int, name: str) -> Array:
    require(len(picture) % count == 0, f"{name} is {len(picture)} rows high, which is not {count} equal frames")
    return picture.reshape(count, -1, *picture.shape[1:])
