"""Finds the floors in a mesh that is only a list of triangles."""

from typing import NamedTuple

from navol.arrays import Bools, Floats
from navol.scenes.masks import grow, largest_region, shrink
from navol.scenes.raster import Lattice
from navol.scenes.readers.indoors import Enclosure
from navol.scenes.readers.surfaces import HEADROOM, LEVEL, Surfaces

SAME_STOREY = 0.4
"""A floor height that the user gives selects a detected storey if it is within this many metres of its floor."""
LOWEST_STOREY = 2.0
"""The least height of a storey, in metres from one floor to the next."""
_LEAST_WIDTH = 2.5
"""An upper storey must have a place at least this wide, in metres. The top of a rack is narrower."""
_LEAST_CORRIDOR = 1.1
"""The least width, in metres, of a floor that is recognised by the walls along it."""
_LEAST_AREA = 25.0
"""The least area, in square metres, of a floor that fills little of the building's bounding rectangle."""
_WALL = 0.5
"""A wall belongs to a floor if it is within this many metres of the floor's edge."""


class Level(NamedTuple):
    """A flat surface that the robot could drive on."""

    height: float
    room: Bools
    """A mask of the level's nodes that have headroom. If some of them are indoors, it has only those."""
    area: float
    """The area of `room`, in square metres."""
    outdoors: bool
    """Whether it only lies around the building, as a garden does."""
    built_on: bool
    """Whether there are rooms at its height."""


def find_levels(surfaces: Surfaces, lattice: Lattice) -> list[Level]:
    """Return the drivable levels from the bottom up. Roofs, tops of furniture and bottoms of pits are left out."""
    walls, flats, tops = (surfaces.triangles[kind] for kind in (surfaces.upright, surfaces.flat, surfaces.facing_up))
    large = surfaces.levels(LEVEL, 0.1 * surfaces.base)
    levels: list[Level] = []
    right_side_up: float | None = None
    for height in surfaces.levels(LEVEL, min(0.1 * surfaces.base, _LEAST_AREA)):
        ground, upper_side = (lattice.cover(kind, height - LEVEL, height + LEVEL) for kind in (flats, tops))
        area = lattice.area(ground)
        faces_up = lattice.area(upper_side) > area / 2
        # What faces down is a ceiling or the underside of furniture, unless the file's winding is unreliable.
        if not faces_up and right_side_up is not None and not _is_inside_out(surfaces, height, right_side_up):
            continue
        below = [level for level in levels if not _is_pit(level, height, ground, walls, lattice)]
        # A roof has nothing on it but a parapet. A slab at 0 is no roof, however deep its foundations are.
        may_be_roof = below or (not levels and height > max(surfaces.footing + LOWEST_STOREY, LEVEL))
        rise = height + (HEADROOM if may_be_roof else 0.1)
        corridor = (faces_up or not surfaces.has_reliable_winding) and _carries_walls(ground, walls, rise, lattice)
        wide = corridor or area > 0.4 * surfaces.base
        if not (corridor or (height in large and (faces_up or wide))):
            continue
        free = ground & ~lattice.cover(flats, height + LEVEL, height + HEADROOM)
        if height > surfaces.footing + SAME_STOREY:
            supported = lattice.touch(walls, rise, rise + 0.1) & grow(ground, 2)
            broad = corridor or shrink(free, lattice.nodes(_LEAST_WIDTH / 2 - lattice.cell / 2)).any()
            if not (lattice.area(supported) > 1 and broad and (wide or levels)):
                continue
        if not free.any():
            continue
        level = _level(height, ground, free, Enclosure(walls, flats, height, lattice))
        first = faces_up and not levels and level.area > _LEAST_AREA
        if first or level.area > 0.05 * min(surfaces.base, area):
            if level.built_on and area > 0.4 * surfaces.base:
                below = [lower for lower in below if not _is_land(lower, height, ground, lattice)]
            levels = [*(levels if level.outdoors else below), level]
            right_side_up = height if faces_up else right_side_up
    largest = max((level.area for level in levels), default=0.0)
    return [level for level in levels if level.height in large or level.area > largest / 4]


def choose_storeys(levels: list[Level]) -> list[Level]:
    """Return one level per storey: of the levels within `HEADROOM` of each other, the largest, preferring indoors."""

    def best_near(height: float) -> Level:
        near = (level for level in levels if abs(level.height - height) < HEADROOM)
        return max(near, key=lambda level: (not level.outdoors, level.area))

    return [level for level in levels if level is best_near(level.height)]


def has_ground(surfaces: Surfaces, height: float) -> bool:
    return any(abs(level - height) <= 2 * LEVEL for level in surfaces.levels(LEVEL, 0.05 * surfaces.base))


def _level(height: float, ground: Bools, free: Bools, enclosure: Enclosure) -> Level:
    area = enclosure.lattice.area
    if (inside := enclosure.indoors(ground)) is not None:
        return Level(height, free & inside, area(free & inside), False, True)
    enclosed = enclosure.enclosed
    outdoors = enclosed is not None and area(ground & enclosed) < 0.1 * min(area(enclosed), area(ground))
    return Level(height, free, area(free), outdoors, enclosed is not None)


def _carries_walls(ground: Bools, walls: Floats, height: float, lattice: Lattice) -> bool:
    """Whether one piece of the ground runs along most of the walls at a height, as the floor of a corridor does."""
    half_width = lattice.nodes(_LEAST_CORRIDOR / 2 - lattice.cell / 2)
    middle = shrink(ground, half_width)
    if not middle.any():
        return False
    standing = lattice.touch(walls, height, height + 0.1)
    carried = standing & grow(largest_region(middle), half_width + lattice.nodes(_WALL))
    return lattice.area(carried) > 0.6 * lattice.area(standing)


def _is_inside_out(surfaces: Surfaces, height: float, other: float) -> bool:
    """Whether the walls at `height` have the opposite winding to those at `other`.

    This happens when a storey was mirrored in its vertices, and not by a transform.
    """
    own, others = (surfaces.section(floor_z + HEADROOM) for floor_z in (height, other))
    return own * others < 0 and abs(own) > max(abs(others) / 2, 1.0)


def _is_land(level: Level, height: float, ground: Bools, lattice: Lattice) -> bool:
    """Whether a level is only the land around a plinth, which carries the `ground` at `height`."""
    around = lattice.area(level.room & ground) < level.area / 2
    return around and not level.built_on and height - level.height < LOWEST_STOREY


def _is_pit(level: Level, height: float, ground: Bools, walls: Floats, lattice: Lattice) -> bool:
    """Whether a level is only the bottom of a hole in the ground above it."""
    if level.area > 2 * lattice.area(ground) or lattice.area(level.room & ground) > 0.25 * level.area:
        return False
    with_walls = grow(level.room, lattice.nodes(_WALL))
    rim = grow(with_walls, 2) & ~with_walls
    if lattice.area(rim & ground) < 0.4 * lattice.area(rim):
        return False
    # Around a courtyard, or the part of a storey that has a slab, there are rooms under the ground above.
    standing = lattice.touch(walls, level.height + 0.5, level.height + 0.6)
    under_ground = standing & ~with_walls & grow(ground, 2)
    return height - level.height < LOWEST_STOREY or lattice.area(under_ground) < lattice.area(standing & with_walls) / 2
