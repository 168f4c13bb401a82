"""Telling the inside of a building from the ground around it, with or without a roof, and with its doors open."""

import math

import numpy as np
from scipy import ndimage

from navol.arrays import Array, Bools, Floats, kernel
from navol.scenes.raster import Lattice, is_convex

CELL = 0.1
_DIRECTIONS = 8
"""In each quarter turn."""
_FENCE_BAND, _WALL_BAND = (0.1, 2.2), (1.3, 2.2)
"""Metres above the floor. Both reach up to the lintels, which close the doors, and stay under the eaves."""
_FURNITURE_BAND = (0.1, 1.0)
_ROOF_BAND = (1.8, 15.0)
_EAVES = 1.5
_THICKEST_WALL = 7
"""Nodes."""
_LEAST_ROOM, _LEAST_BUILDING = 1.5, 8.0
"""Square metres."""


def find_indoors(walls: Floats, roofs: Floats, floor_z: float, ground: Bools, lattice: Lattice) -> Bools | None:
    """The nodes that have walls nearly all round, or that lie well under a roof.

    None if `ground` is all of one kind: a building with nothing around it, or a site with no building.
    """
    eaves = 2 * round(_EAVES / lattice.cell) + 1
    roofed = ndimage.minimum_filter(lattice.cover(roofs, *np.add(floor_z, _ROOF_BAND)), eaves, mode="constant")
    bands = _FURNITURE_BAND, _FENCE_BAND, _WALL_BAND
    furniture, fences, tall = (lattice.touch(walls, *np.add(floor_z, band)) for band in bands)
    fenced, walled = _openness(fences) <= 0.15, _openness(tall) < 0.5
    # A garden is fenced but not walled. The second choice is for a maze, whose walls are all low.
    for closed in (fenced & walled | roofed, fenced):
        rooms, _ = ndimage.label(closed & ~tall)
        inside = (np.bincount(rooms.ravel()) * lattice.cell**2 >= _LEAST_ROOM)[rooms] & (rooms > 0)
        if _holds_a_building(ground & closed & ~furniture, lattice):
            outside = ground & ~closed & ~walled
            inside = ndimage.binary_closing(inside, np.ones((_THICKEST_WALL,) * 2))  # Doorways.
            return inside if lattice.area(outside) > 0.03 * lattice.area(ground) else None
    return None


def _holds_a_building(free: Bools, lattice: Lattice) -> bool:
    """Whether one of the enclosed spaces is large, and is more than the hollow of a block or a column."""
    spaces, _ = ndimage.label(free)
    large = np.flatnonzero(np.bincount(spaces[free]) * lattice.cell**2 >= _LEAST_BUILDING)
    return any(not is_convex(spaces == number) for number in large)


def _openness(walls: Bools) -> Floats:
    """The share of directions in which a ray from each node leaves the lattice without meeting a wall."""
    slopes = np.tan((np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS * math.pi / 2 - math.pi / 4)
    escapes = np.zeros(walls.shape, np.uint8)
    for turns in range(4):
        escapes += np.rot90(_count_escapes(np.rot90(walls, turns).copy(), slopes), -turns)
    return escapes / np.float32(4 * _DIRECTIONS)


@kernel
def _count_escapes(walls: Bools, slopes: Floats) -> Array:
    """Sweep light in from the first row at each slope, and count the times that it reaches each node."""
    rows, columns = walls.shape
    counts = np.zeros((rows, columns), np.uint8)
    for slope in slopes:
        lit, before = np.ones(columns + 2, np.bool_), np.ones(columns + 2, np.bool_)
        for i in range(rows):
            lit, before = before, lit
            shift = round(slope * (i + 1)) - round(slope * i)
            for j in range(columns):
                lit[j + 1] = before[j + 1 - shift] and not walls[i, j]
                counts[i, j] += lit[j + 1]
    return counts
