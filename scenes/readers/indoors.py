"""Telling the inside of a building from the ground around it, with or without a roof, and with its doors open."""

import math
from functools import cached_property

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.scenes.masks import grow, regions, select, shrink
from navol.scenes.raster import Lattice, is_convex
from navol.scenes.scene import area_vectors

CELL = 0.1
_DIRECTIONS = 8
"""The number of ray directions in each quarter turn."""
_RAYS = 4 * _DIRECTIONS
_FENCE_BAND, _WALL_BAND = (0.1, 2.2), (1.3, 2.2)
"""Heights above the floor, in metres. Both bands include the lintels, which close the doors, but not the eaves."""
_FURNITURE_BAND = (0.1, 1.0)
_ROOF_BAND = (1.8, 15.0)
_EAVES = 1.5
_THICKEST_WALL = 7
"""The greatest thickness of a wall, in nodes."""
_LEAST_ROOM, _LEAST_BUILDING = 1.5, 8.0
"""The least area of a room and of a building, in square metres."""


class Enclosure:
    """Finds the space that walls and roofs enclose, at the height of one floor."""

    def __init__(self, walls: Floats, roofs: Floats, floor_z: float, lattice: Lattice) -> None:
        self.lattice = lattice
        self._roofs = roofs
        self._floor_z = floor_z
        roofed = shrink(lattice.cover(roofs, *np.add(floor_z, _ROOF_BAND)), lattice.nodes(_EAVES))
        bands = _FURNITURE_BAND, _FENCE_BAND, _WALL_BAND
        self._furniture, self._fences, self._tall = (lattice.touch(walls, *np.add(floor_z, band)) for band in bands)
        escapes = _escapes(self._fences)
        fenced, self._walled = escapes <= 0.15 * _RAYS, _escapes(self._tall) < 0.5 * _RAYS
        self.among_walls: Bools = escapes < 0.5 * _RAYS
        # A garden is fenced but not walled. The second choice is for a maze, whose walls are all low.
        self._choices = fenced & self._walled | roofed, fenced

    def indoors(self, ground: Bools) -> Bools | None:
        """Return a mask of the nodes that have walls in nearly all directions, or that are well under a roof.

        Returns None if `ground` is all indoors or all outdoors: a building with no land, or a site with no building.
        """
        closed = self._building(ground)
        if closed is None or self.lattice.area(ground & ~closed & ~self._walled) <= 0.03 * self.lattice.area(ground):
            return None
        return self._rooms(closed)

    @cached_property
    def enclosed(self) -> Bools | None:
        """A mask of the indoor nodes, whether they have a floor or not. None for a site with no building."""
        closed = self._building(np.True_)
        return None if closed is None else self._rooms(closed)

    def _rooms(self, closed: Bools) -> Bools:
        rooms, sizes = regions(closed & ~self._tall)
        inside = select(rooms, sizes * self.lattice.cell**2 >= _LEAST_ROOM)
        return shrink(grow(inside, _THICKEST_WALL // 2), _THICKEST_WALL // 2)  # This fills the doorways.

    def _building(self, ground: Bools | np.bool_) -> Bools | None:
        """Return the first of `_choices` with a large space that is not just the inside of a block or a column."""
        convex = []
        for closed in self._choices:
            spaces, sizes = regions(ground & closed & ~self._furniture)
            large = np.flatnonzero(sizes * self.lattice.cell**2 >= _LEAST_BUILDING)
            if any(not is_convex(spaces == number) for number in large):
                return closed
            if len(large):
                convex.append((closed, spaces == sizes.argmax()))
        return next((closed for closed, space in convex if self._is_single_room(space)), None)

    def _is_single_room(self, space: Bools) -> bool:
        """Whether `space` is a room: most of the walls are around it, and it has a ceiling or the sky above it.

        A solid block differs from a room in that its top faces up, with no surface under it that faces down.
        """
        area = self.lattice.area
        if area(self._fences & grow(space, _THICKEST_WALL)) < 0.6 * area(self._fences):
            return False
        faces_up = area_vectors(self._roofs)[:, 2] > 0
        band = self._floor_z + _FENCE_BAND[0], self._floor_z + _ROOF_BAND[1]
        top, ceiling = (self.lattice.cover(self._roofs[side], *band) for side in (faces_up, ~faces_up))
        return area(space & top & ~ceiling) < area(space) / 2


def outdoor_notes(ground: Bools, inside: Bools | None, lattice: Lattice) -> list[str]:
    """A note if most of the ground is outdoors, and so left out of the space that episodes are drawn from."""
    if inside is None or (outside := lattice.area(ground & ~inside)) <= lattice.area(ground) / 2:
        return []
    return [f"has {outside:,.0f} m2 outdoors, with no starts or goals: --outdoors allows them there"]


def _escapes(walls: Bools) -> Array:
    """Return, for each node, in how many of the `_RAYS` directions a ray leaves the lattice without hitting a wall."""
    slopes = np.tan((np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS * math.pi / 2 - math.pi / 4)
    escapes = np.zeros(walls.shape, np.uint8)
    for turns in range(4):
        escapes += np.rot90(_count_escapes(np.rot90(walls, turns).copy().view(np.uint8), slopes), -turns)
    return escapes


@kernel
def _count_escapes(walls: Array, slopes: Floats) -> Array:
    """Cast parallel rays from the first row at each of `slopes`. Returns how many of them reach each node."""
    rows, columns = walls.shape
    counts = np.zeros((rows, columns), np.uint8)
    for slope in slopes:
        lit, before = np.ones(columns + 2, np.uint8), np.ones(columns + 2, np.uint8)
        for i in range(rows):
            lit, before = before, lit
            shift = round(slope * (i + 1)) - round(slope * i)
            # With the same index into every row, the compiler can vectorise the loop.
            arriving, leaving = before[1 - shift :], lit[1:]
            wall, count = walls[i], counts[i]
            for j in range(columns):
                leaving[j] = arriving[j] & (wall[j] ^ 1)
                count[j] += leaving[j]
    return counts
