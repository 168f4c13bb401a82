"""ROS map_server maps, raised into walls, and Nav2's keep-out masks. Each is a YAML file and a picture."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from navol.arrays import Bools, Floats
from navol.errors import NavolError, require
from navol.frames import to_world
from navol.scenes import indoors
from navol.scenes.floor import MAX_AREA
from navol.scenes.raster import Lattice, rectangles, tiles
from navol.scenes.scene import Scene, check_triangle_count
from navol.scenes.solids import solids_to_scene
from navol.settings import parse, read_yaml

MAP_SUFFIXES = (".yaml", ".yml")
MAX_PIXELS = 64_000_000
_WALL_HEIGHT = 2.5


@dataclass(frozen=True)
class _Header:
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
        require(all(map(math.isfinite, self.origin)), "origin must be three finite numbers")

    def place(self, points: Floats) -> Floats:
        """Points (..., 2), in metres from the picture's lower left corner, in the world."""
        return to_world(np.array([self.origin]), points[None])[0]

    def zones(self, pixels: Bools) -> Floats:
        """Triangles at height 0 over pixels."""
        triangles = tiles(rectangles(pixels) * self.resolution, 0.0)
        triangles[..., :2] = self.place(triangles[..., :2])
        return triangles.astype(np.float32)


def read_ros_map(path: Path, used: list[Path]) -> Scene:
    """Everything that the map does not call free, unknown space included, becomes a wall."""
    header, occupancy = _read(path, used)
    free = (occupancy < header.free_thresh) & (occupancy <= header.occupied_thresh)
    require(free.any(), f"{path} has no free space: check free_thresh and negate")
    (first_i, last_i), (first_j, last_j) = (np.flatnonzero(free.any(axis))[[0, -1]] for axis in (1, 0))
    corners = header.place(
        tiles(np.array([[first_i, first_j, last_i + 1, last_j + 1]]), 0)[..., :2] * header.resolution
    )
    low, high = corners.min((0, 1)), corners.max((0, 1))
    require(
        np.prod(high - low) <= MAX_AREA,
        f"{path} covers {np.prod(high - low):,.0f} square metres, over the limit of {MAX_AREA:,.0f}: check resolution",
    )

    low_i, low_j, high_i, high_j = (rectangles(np.pad(~free, 1, constant_values=True)) - 1).T * header.resolution
    check_triangle_count(12 * len(low_i), path)
    walls = np.zeros((len(low_i), 9))
    walls[:, :2] = np.column_stack([low_i + high_i, low_j + high_j]) / 2
    walls[:, 3], walls[:, 4], walls[:, 6] = high_i - low_i, high_j - low_j, _WALL_HEIGHT
    length, width = np.array(free.shape) * header.resolution
    solids = np.vstack([walls, [length / 2, width / 2, 0, length, width, -0.1, 0, 0, 2]])
    solids[:, :2], solids[:, 2] = header.place(solids[:, :2]), header.origin[2]

    # The wall round the picture is not the building's, so the inside is found from the pixels alone.
    solid, lattice = header.zones(~free), Lattice.over(low - 1, high + 1, indoors.CELL)
    ground = lattice.cover(header.zones(free), -1, 1)
    slices = np.concatenate([solid + np.array([0, 0, z], np.float32) for z in (0.5, 2.0)])
    inside = indoors.find_indoors(slices, solid[:0], 0.0, ground, lattice)
    return replace(
        solids_to_scene(path.stem, solids),
        keep_out=solid,  # The walls are hollow.
        indoors=None if inside is None else lattice.grid(inside),
        bounds=(*low.tolist(), *high.tolist()),
    )


def read_keep_out(path: Path, used: list[Path]) -> Floats:
    """Triangles over what a mask calls occupied. To Nav2 any lesser value is only a cost, and unknown is nothing."""
    header, occupancy = _read(path, used)
    return header.zones(occupancy >= header.occupied_thresh)


def _read(path: Path, used: list[Path]) -> tuple[_Header, Floats]:
    """The header, and how occupied each pixel [x, y] is from 0 to 1: NaN where that is unknown."""
    known = {field.name for field in fields(_Header)}
    data = {name: value for name, value in read_yaml(path).items() if name in known}
    header = parse(_Header, data | {"mode": str(data.get("mode", "trinary")).lower()}, path)
    picture = path.parent / header.image
    beside = path.parent / Path(header.image.replace("\\", "/")).name
    used += [path, picture, beside]
    # map_saver writes the path that it was given, which is often one on the robot.
    picture = picture if picture.exists() or not beside.exists() else beside
    try:
        with Image.open(picture) as image:
            pixels = image.width * image.height
            require(pixels <= MAX_PIXELS, f"{picture} has {pixels:,} pixels, over the limit of {MAX_PIXELS:,}: crop it")
            if image.mode.startswith("I"):  # Pillow clips 16-bit greys when it converts them.
                shade, opaque = np.asarray(image) / 257, np.array(True)
            else:
                channels = np.asarray(image.convert("RGBA"))
                shade, opaque = channels[..., :3].mean(2), channels[..., 3] == 255
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise NavolError(
            f"cannot read {picture}, the image of {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    if header.mode == "raw":
        occupancy, opaque = shade / 100, opaque & (shade <= 100)
    else:
        occupancy = (shade if header.negate else 255 - shade) / 255
    occupancy[~np.broadcast_to(opaque, shade.shape)] = np.nan
    return header, occupancy[::-1].T
