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
"""In each quarter turn."""
_RAYS = 4 * _DIRECTIONS
_FENCE_BAND, _WALL_BAND = (0.1, 2.2), (1.3, 2.2)
"""Metres above the floor. Both reach up to the lintels, which close the doors, and stay under the eaves."""
_FURNITURE_BAND = (0.1, 1.0)
_ROOF_BAND = (1.8, 15.0)
_EAVES = 1.5
_THICKEST_WALL = 7
"""Nodes."""
_LEAST_ROOM, _LEAST_BUILDING = 1.5, 8.0
"""Square metres."""


class Enclosure:
    """What the walls and the roofs shut in, at the height of a floor."""

    def __init__(self, walls: Floats, roofs: Floats, floor_z: float, lattice: Lattice) -> None:
        self.lattice, self._roofs, self._floor_z = lattice, roofs, floor_z
        roofed = shrink(lattice.cover(roofs, *np.add(floor_z, _ROOF_BAND)), lattice.nodes(_EAVES))
        bands = _FURNITURE_BAND, _FENCE_BAND, _WALL_BAND
        self._furniture, self._fences, self._tall = (lattice.touch(walls, *np.add(floor_z, band)) for band in bands)
        escapes = _escapes(self._fences)
        fenced, self._walled = escapes <= 0.15 * _RAYS, _escapes(self._tall) < 0.5 * _RAYS
        self.among_walls: Bools = escapes < 0.5 * _RAYS
        # A garden is fenced but not walled. The second choice is for a maze, whose walls are all low.
        self._choices = fenced & self._walled | roofed, fenced

    def indoors(self, ground: Bools) -> Bools | None:
        """The nodes that have walls nearly all round, or that lie well under a roof.

        None if `ground` is all of one kind: a building with nothing around it, or a site with no building.
        """
        closed = self._building(ground)
        if closed is None or self.lattice.area(ground & ~closed & ~self._walled) <= 0.03 * self.lattice.area(ground):
            return None
        return self._rooms(closed)

    @cached_property
    def enclosed(self) -> Bools | None:
        """The same nodes, whether they have a floor or not. None for a site with no building."""
        closed = self._building(np.True_)
        return None if closed is None else self._rooms(closed)

    def _rooms(self, closed: Bools) -> Bools:
        rooms, sizes = regions(closed & ~self._tall)
        inside = select(rooms, sizes * self.lattice.cell**2 >= _LEAST_ROOM)
        return shrink(grow(inside, _THICKEST_WALL // 2), _THICKEST_WALL // 2)  # Doorways.

    def _building(self, ground: Bools | np.bool_) -> Bools | None:
        """The first choice that has a large space which is more than the hollow of a block or a column."""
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
        """Whether most of the walls are those of a space, and it has a ceiling or the sky above it.

        The top of a block faces up, with nothing under it that faces down.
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
    """In how many directions a ray from each node leaves the lattice without meeting a wall."""
    slopes = np.tan((np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS * math.pi / 2 - math.pi / 4)
    escapes = np.zeros(walls.shape, np.uint8)
    for turns in range(4):
        escapes += np.rot90(_count_escapes(np.rot90(walls, turns).copy().view(np.uint8), slopes), -turns)
    return escapes


@kernel
def _count_escapes(walls: Array, slopes: Floats) -> Array:
    """Sweep light in from the first row at each slope, and count the times that it reaches each node."""
    rows, columns = walls.shape
    counts = np.zeros((rows, columns), np.uint8)
    for slope in slopes:
        lit, before = np.ones(columns + 2, np.uint8), np.ones(columns + 2, np.uint8)
        for i in range(rows):
            lit, before = before, lit
            shift = round(slope * (i + 1)) - round(slope * i)
            # Rows that are all indexed alike let the compiler take many nodes at once.
            arriving, leaving, wall, count = before[1 - shift :], lit[1:], walls[i], counts[i]
            for j in range(columns):
                leaving[j] = arriving[j] & (wall[j] ^ 1)
                count[j] += leaving[j]
    return counts
