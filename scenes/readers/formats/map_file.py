"""A ROS map_server map as Nav2 reads it: a YAML file, and a picture whose pixels are free, occupied or unknown."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from navol.arrays import Array, Bools, Floats
from navol.errors import NavolError, require
from navol.frames import to_world
from navol.scenes.raster import rectangles, tiles
from navol.settings import parse, read_yaml

MAX_PIXELS = 64_000_000


@dataclass(frozen=True)
class Header:
    image: str
    resolution: float
    origin: tuple[float, float, float]
    free_thresh: float
    occupied_thresh: float = 0.65
    negate: bool = False
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    def __post_init__(self) -> None:
        require(0 < self.resolution <= 1, f"resolution must be above 0 and up to 1 m a pixel, not {self.resolution}")
        for name in ("free_thresh", "occupied_thresh"):
            require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1, not {getattr(self, name)}")
        x, y, yaw = self.origin
        require(math.isfinite(x) and math.isfinite(y) and not math.isinf(yaw), "origin must be three finite numbers")

    def place(self, points: Floats) -> Floats:
        """Transform points (..., 2), in metres from the picture's lower left corner, to the world frame."""
        return to_world(np.array([self.origin]), points[None])[0]

    def zones(self, pixels: Bools) -> Floats:
        """Return triangles (F, 3, 3) at height 0, in the world frame, that cover the pixels of a mask."""
        triangles = tiles(rectangles(pixels) * self.resolution, 0.0)
        triangles[..., :2] = self.place(triangles[..., :2])
        return triangles.astype(np.float32)

    @property
    def occupancy(self) -> Floats:
        """(256,) how occupied a pixel of each shade is, from 0 to 1. NaN where that is unknown."""
        shades = np.arange(256)
        if self.mode == "raw":
            return np.where(shades <= 100, shades / 100, np.nan)
        return (shades if self.negate else 255 - shades) / 255


class MapFile(NamedTuple):
    header: Header
    shades: Array
    """A byte for each pixel [x, y], from black to white."""
    opaque: Bools
    """A mask of the opaque pixels. Any other pixel is unknown space, whatever its shade."""
    notes: tuple[str, ...]

    def pixels(self, chosen: Bools) -> Bools:
        """The opaque pixels that have one of the chosen shades (256,)."""
        return chosen[self.shades] & self.opaque


def read_map_file(path: Path, used: list[Path]) -> MapFile:
    """Read a map's YAML file and its picture. Every file that is looked for is appended to `used`."""
    known = {field.name for field in fields(Header)}
    data = {name: value for name, value in read_yaml(path).items() if name in known}
    header = parse(Header, data | {"mode": str(data.get("mode", "trinary")).lower()}, path)
    notes = []
    if math.isnan(header.origin[2]):  # map_saver writes this for a map whose orientation was never set.
        header = replace(header, origin=(*header.origin[:2], 0.0))
        notes.append("has an origin whose yaw is not a number, which is taken as 0")
    picture = path.parent / header.image
    beside = path.parent / Path(header.image.replace("\\", "/")).name
    used += [path, picture, beside]
    # map_saver writes the path that it was given, which is often one on the robot.
    picture = picture if picture.exists() or not beside.exists() else beside
    try:
        shades, opaque = _read_picture(picture)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise NavolError(
            f"cannot read {picture}, the image of {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    return MapFile(header, shades[::-1].T, opaque[::-1].T, tuple(notes))


def read_keep_out(path: Path, used: list[Path]) -> Floats:
    """Return triangles over the occupied pixels of a keep-out mask.

    In Nav2 a lower value is only a cost and an unknown pixel has no effect, so those are left out.
    """
    mask = read_map_file(path, used)
    header = mask.header
    return header.zones(mask.pixels(header.occupancy >= (1 if header.mode == "raw" else header.occupied_thresh)))


def _read_picture(picture: Path) -> tuple[Array, Bools]:
    """The luma of each pixel, and whether it is opaque."""
    with Image.open(picture) as image:
        pixels = image.width * image.height
        require(pixels <= MAX_PIXELS, f"{picture} has {pixels:,} pixels, over the limit of {MAX_PIXELS:,}: crop it")
        if image.mode.startswith("I"):  # Pillow clips 16-bit greys when it converts them.
            shades = np.rint(np.asarray(image) / np.float32(257)).astype(np.uint8)
        elif image.has_transparency_data:
            with_alpha = np.asarray(image.convert("RGBA").convert("LA"))
            return with_alpha[..., 0], with_alpha[..., 1] == 255
        else:
            shades = np.asarray(image.convert("L"))
    return shades, np.broadcast_to(True, shades.shape)
