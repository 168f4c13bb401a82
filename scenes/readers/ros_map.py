"""Converts a ROS occupancy grid map to a scene: free space becomes the floor, and the rest becomes walls."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from navol.arrays import Bools
from navol.errors import require
from navol.scenes.limits import check_area, check_distance, check_extent
from navol.scenes.masks import grow, select, shrink
from navol.scenes.raster import Lattice, rectangles, tiles
from navol.scenes.readers import indoors
from navol.scenes.readers.formats.map_file import MapFile, read_map_file
from navol.scenes.scene import Scene, check_triangle_count
from navol.scenes.solids import Solid, solids_to_scene

MAP_SUFFIXES = (".yaml", ".yml")
_WALL_HEIGHT = 2.5
_SAVERS_GREY = 205
"""The shade in which map_saver writes unknown space."""
_LARGEST_SPECK = 0.04
"""The largest patch of unknown space that counts as noise, in square metres. A single pixel always counts."""
_LEAST_WIDTH = 0.5
"""The least width of an open space, in metres. Lettering and JPEG artefacts are narrower."""
_ADVICE = "check its resolution, or crop it"


def read_ros_map(path: Path, outdoors: bool, used: list[Path]) -> tuple[Scene, list[str]]:
    """Return the scene, and notes on how it was read. Both occupied and unknown space become walls."""
    file = read_map_file(path, used)
    header = file.header
    free, notes = _free_space(file)
    advice = "" if file.opaque.all() else ", and paint the transparent pixels white, since they count as unknown"
    require(free.any(), f"{path} has no free space: check free_thresh and negate{advice}")
    (first_i, last_i), (first_j, last_j) = (np.flatnonzero(free.any(axis))[[0, -1]] for axis in (1, 0))
    corners = header.place(
        tiles(np.array([[first_i, first_j, last_i + 1, last_j + 1]]), 0)[..., :2] * header.resolution
    )
    low, high = corners.min((0, 1)), corners.max((0, 1))
    check_area(int(np.count_nonzero(free)) * header.resolution**2, path, _ADVICE)
    check_extent(low, high, path, _ADVICE)
    check_distance(low, high, path)

    low_i, low_j, high_i, high_j = (rectangles(np.pad(~free, 1, constant_values=True)) - 1).T * header.resolution
    check_triangle_count(12 * len(low_i), path)
    column = Solid._fields.index
    walls = np.zeros((len(low_i), len(Solid._fields)))
    walls[:, :2] = np.column_stack([low_i + high_i, low_j + high_j]) / 2
    walls[:, column("length")] = high_i - low_i
    walls[:, column("width")] = high_j - low_j
    walls[:, column("top")] = _WALL_HEIGHT
    length, width = np.array(free.shape) * header.resolution
    solids = np.vstack([walls, Solid(length / 2, width / 2, 0, length, width, bottom=-0.1, top=0, finish=2)])
    solids[:, :2] = header.place(solids[:, :2])
    solids[:, column("yaw")] = header.origin[2]

    # The wall round the picture is not the building's, so the inside is found from the pixels alone.
    solid, lattice = header.zones(~free), Lattice.over(low - 1, high + 1, indoors.CELL)
    ground = lattice.cover(header.zones(free), -1, 1)
    slices = np.concatenate([solid + np.array([0, 0, z], np.float32) for z in (0.5, 2.0)])
    inside = indoors.Enclosure(slices, solid[:0], 0.0, lattice).indoors(ground)
    scene = replace(
        solids_to_scene(path.stem, solids),
        keep_out=solid,  # The walls are hollow.
        indoors=None if inside is None else lattice.grid(inside),
        bounds=(*low.tolist(), *high.tolist()),
    )
    if not outdoors:
        notes += indoors.outdoor_notes(ground, inside, lattice)
    return scene, [*file.notes, *notes]


def _free_space(file: MapFile) -> tuple[Bools, list[str]]:
    """The pixels that the robot may drive on, and notes on where that differs from what the thresholds say."""
    header, notes = file.header, []
    occupancy = header.occupancy
    is_occupied = occupancy >= header.occupied_thresh
    is_free = (occupancy <= header.free_thresh) & ~is_occupied
    # In the other modes a shade between the thresholds says how likely an obstacle is.
    is_unknown = ~(is_free | is_occupied) if header.mode == "trinary" else np.isnan(occupancy)
    for grey in _unseen_greys(file, is_free):
        is_free[grey], is_unknown[grey] = False, True
        notes.append(f"has never-seen space in grey {grey}, which is no floor though its free_thresh calls it free")
    free = file.pixels(is_free)
    specks, count = _specks(file.pixels(is_unknown) | ~file.opaque, free, header.resolution)
    if count:
        notes.append(f"had specks of unknown space in the open, which are taken as free: {count:,}")
    return free | specks, notes


def _unseen_greys(file: MapFile, is_free: Bools) -> list[int]:
    """The shades that stand for unknown space though the thresholds call them free.

    They are map_saver's grey, and the background of a map that was given other colours. The map must also have an
    open space in a lighter shade, which stands for free space.
    """
    header, shades = file.header, file.shades
    if header.mode == "raw":
        return []
    light = is_free[shades]
    if not light.any():
        return []
    rows, columns = (np.flatnonzero(light.any(axis))[[0, -1]] for axis in (1, 0))  # Inside any frame.
    rim = np.bincount(np.concatenate([shades[rows].ravel(), shades[:, columns].ravel()]))
    greys = {255 - _SAVERS_GREY if header.negate else _SAVERS_GREY}
    if rim.max() > 0.8 * rim.sum():
        greys.add(int(rim.argmax()))

    def is_unseen(grey: int) -> bool:
        if not file.pixels(np.arange(256) == grey).any():
            return False
        lighter = file.pixels(header.occupancy < header.occupancy[grey] - 0.04)
        return bool(shrink(lighter, int(_LEAST_WIDTH / 2 / header.resolution)).any())

    return [grey for grey in sorted(greys) if is_free[grey] and is_unseen(grey)]


def _specks(unknown: Bools, free: Bools, resolution: float) -> tuple[Bools, int]:
    """The small patches of unknown pixels that have free space all round, and how many they are."""
    largest = max(round(_LARGEST_SPECK / resolution**2), 1)
    # Only the unknown space near the free space can be a speck, and the rest is most of many maps.
    near = unknown & grow(free, largest // 4 + 1)
    patches, _ = ndimage.label(near, np.ones((3, 3)))
    lone = np.bincount(patches[near], minlength=1) <= largest
    lone[patches[near & grow(~free & ~near, 1)]] = False
    lone[0] = lone[patches[[0, -1]]] = lone[patches[:, [0, -1]]] = False
    return select(patches, lone), int(lone.sum())
