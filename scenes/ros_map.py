"""ROS map_server maps: a YAML file and a picture, raised into walls."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from navol.arrays import Array, Bools
from navol.errors import NavolError, require
from navol.frames import to_world
from navol.scenes.floor import MAX_AREA
from navol.scenes.scene import Scene
from navol.scenes.solids import solids_to_scene
from navol.settings import parse, read_yaml

_WALL_HEIGHT = 2.5


@dataclass(frozen=True)
class _Header:
    image: str
    resolution: float
    origin: tuple[float, float, float]
    free_thresh: float
    negate: bool = False
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    def __post_init__(self) -> None:
        require(0 < self.resolution <= 1, f"resolution must be above 0 and up to 1 m a pixel, not {self.resolution}")
        require(0 <= self.free_thresh <= 1, f"free_thresh must be from 0 to 1, not {self.free_thresh}")
        require(all(map(math.isfinite, self.origin)), "origin must be three finite numbers")


def read_ros_map(path: Path) -> Scene:
    """Everything that the map does not call free, unknown space included, becomes a wall."""
    known = {field.name for field in fields(_Header)}
    header = parse(_Header, {name: value for name, value in read_yaml(path).items() if name in known}, path)
    free = _free_pixels(path.parent / header.image, header)[::-1].T
    require(free.any(), f"{path} has no free space: check free_thresh and negate")

    low_i, low_j, high_i, high_j = (_rectangles(np.pad(~free, 1, constant_values=True)) - 1).T * header.resolution
    walls = np.zeros((len(low_i), 9))
    walls[:, :2] = np.column_stack([low_i + high_i, low_j + high_j]) / 2
    walls[:, 3], walls[:, 4], walls[:, 6] = high_i - low_i, high_j - low_j, _WALL_HEIGHT
    length, width = np.array(free.shape) * header.resolution
    solids = np.vstack([walls, [length / 2, width / 2, 0, length, width, -0.1, 0, 0, 2]])
    solids[:, :2], solids[:, 2] = to_world(np.array([header.origin]), solids[None, :, :2])[0], header.origin[2]
    return solids_to_scene(path.stem, solids)


def _free_pixels(picture: Path, header: _Header) -> Bools:
    try:
        with Image.open(picture) as image:
            area = image.width * image.height * header.resolution**2
            require(area <= MAX_AREA, f"{picture} covers {area:,.0f} square metres, over the limit of {MAX_AREA:,.0f}")
            if image.mode.startswith("I"):  # Pillow clips 16-bit greys when it converts them.
                shade, opaque = np.asarray(image) / 257, np.array(True)
            else:
                pixels = np.asarray(image.convert("RGBA"))
                shade, opaque = pixels[..., :3].mean(2), pixels[..., 3] == 255
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise NavolError(
            f"cannot read the map's image {picture}: {getattr(error, 'strerror', None) or error}"
        ) from error
    if header.mode == "raw":
        return opaque & (shade / 100 < header.free_thresh)
    return opaque & ((shade if header.negate else 255 - shade) / 255 < header.free_thresh)


def _rectangles(mask: Bools) -> Array:
    """Cover a mask with (low i, low j, high i, high j), joining equal runs of neighbouring rows."""
    rectangles = []
    open_since: dict[tuple[int, int], int] = {}
    for i, row in enumerate(np.pad(mask, ((0, 1), (1, 1)))):
        edges = np.flatnonzero(row[1:] != row[:-1]).tolist()
        runs = {run: open_since.pop(run, i) for run in zip(edges[::2], edges[1::2], strict=True)}
        rectangles += [(since, low, i, high) for (low, high), since in open_since.items()]
        open_since = runs
    return np.array(rectangles)
