"""The ground plane that simulators such as Gazebo put under a building, and that its file therefore leaves out."""

from typing import NamedTuple

import numpy as np

from navol.arrays import Bools
from navol.errors import require
from navol.scenes.masks import grow, largest_region
from navol.scenes.raster import Lattice, is_convex
from navol.scenes.readers.ground import LOWEST_STOREY, SAME_STOREY, Level, has_ground
from navol.scenes.readers.holes import STEP
from navol.scenes.readers.indoors import Enclosure
from navol.scenes.readers.surfaces import HEADROOM, LARGE_FACE, LEVEL, Surfaces
from navol.scenes.readers.voids import Voids
from navol.scenes.scene import Scene
from navol.scenes.solids import Solid, solids_to_scene

PLANE_MARGIN = 3.0
"""Metres by which the plane reaches past the building."""
_LARGEST_STAIRWELL, _LEAST_FURNITURE = 20.0, 1.0
"""The largest area of a stairwell, and the least area of upright faces that counts as furniture, in square metres."""


class Plane(NamedTuple):
    floor_z: float
    """The floor height of the storey that stands on the plane, in metres."""
    mesh: Scene
    note: str


def whole_plane(surfaces: Surfaces, height: float) -> Plane:
    """Return a plane at `height` under the whole scene, for a storey that has no floor mesh."""
    low, high = surfaces.box
    x, y = (low + high)[:2] / 2
    length, width = (high - low)[:2] + 2 * PLANE_MARGIN
    mesh = solids_to_scene("", [_slab(x, y, length, width, height)])
    return Plane(height, mesh, f"has no floor mesh, so it stands on a plane at {height:z.2f} m")


def plane_height(surfaces: Surfaces, lattice: Lattice, name: object) -> float:
    """Return the height, in metres, of the plane for a scene that has no floor mesh."""
    footing, lowest = surfaces.footing, float(surfaces.box[0][2])
    middle = (footing + surfaces.wall_box[1][2]) / 2
    low_surfaces = lattice.cover(surfaces.triangles[surfaces.facing_up], lowest - LEVEL, middle)
    require(
        lattice.area(low_surfaces) <= 0.6 * surfaces.base,
        f"{name} has a floor that is not level, or has no headroom: give --floor with the height to drive at",
    )
    if _is_sunk(surfaces, footing):
        return 0.0
    return lowest if footing - lowest < LEVEL else footing


def plane_below(surfaces: Surfaces, lowest: Level, lattice: Lattice) -> Plane | None:
    """Return a plane for a storey that has no floor mesh and is under the lowest slab, or None.

    Foundations do not count as a storey.
    """
    footing = _wall_base_height(surfaces)
    if lowest.height - footing < LOWEST_STOREY:
        return None
    walls, areas = surfaces.triangles[surfaces.upright], surfaces.areas[surfaces.upright]
    standing = walls[..., 2].min(1) < footing + STEP
    gaps = lowest.height - walls[..., 2].max(1)
    if areas[standing & (gaps > -STEP) & (gaps < 0.6)].sum() <= 0.25 * areas[standing].sum():
        return None
    enclosed = Enclosure(walls[standing], walls[:0], footing, lattice).enclosed
    if enclosed is None or lattice.area(enclosed & lowest.room) < lowest.area / 2:
        return None
    if is_convex(largest_region(enclosed & ~lattice.touch(walls, footing + 0.1, footing + 0.2))):
        return None
    note = f"has no floor mesh on its lowest storey, so that stands on a plane at {footing:z.2f} m"
    return whole_plane(surfaces, footing)._replace(note=note)


def plane_beside(surfaces: Surfaces, lowest: Level, lattice: Lattice) -> Plane | None:
    """Return a plane for a building in which only some rooms have a floor slab, or None for any other building.

    Such a building has walls that stand on nothing, around a space that is larger than a stairwell and has nothing
    below it. A hole in a slab stays a hole, and so does an area that a scanner did not see.
    """
    if (lowest.area > 0.9 * surfaces.base and not lowest.outdoors) or not _is_modelled(surfaces, lowest.height):
        return None
    footing = _wall_base_height(surfaces)
    sunk = abs(lowest.height) <= LEVEL and _is_sunk(surfaces, footing)
    flush = sunk or abs(footing - lowest.height) <= STEP
    floor_z = lowest.height if flush else footing
    if lowest.height - footing >= HEADROOM:
        return None
    walls, roofs = surfaces.triangles[surfaces.upright], surfaces.triangles[~surfaces.upright]
    enclosed = Enclosure(walls, roofs, floor_z, lattice).enclosed
    if enclosed is None:
        return None
    ground = lattice.cover(roofs, lowest.height - LEVEL, lowest.height + LEVEL)
    voids = Voids(enclosed, ground, walls, floor_z, lattice)
    drops = lattice.cover(roofs, surfaces.box[0][2] - LEVEL, floor_z - STEP)
    under_feet = min(floor_z, footing) - SAME_STOREY
    going_down = grow(lattice.touch(walls, under_feet - 0.1, under_feet), 2)
    rooms = (voids.bare_wall_share(~going_down) > 0.15) & (voids.open_share < 0.4)
    rooms &= voids.count(drops) * lattice.cell**2 < voids.areas / 4
    raised_floor = lattice.cover(roofs, floor_z + STEP, floor_z + HEADROOM)
    rooms &= voids.count(raised_floor) * lattice.cell**2 < 0.6 * voids.areas
    area = voids.areas[rooms].sum()
    if area <= min(_LARGEST_STAIRWELL, 0.3 * lattice.area(enclosed)):
        return None
    if not flush and area < lowest.area and not lowest.outdoors:
        return None
    # The plane is a little lower, so that the file's own slabs stay on top.
    mesh = _slabs(~(grow(voids.nodes(~rooms), 2) | drops), floor_z - 0.005, lattice)
    return Plane(floor_z, mesh, f"has {area:,.0f} m2 of rooms with no floor mesh, on a plane at {floor_z:z.2f} m")


def _wall_base_height(surfaces: Surfaces) -> float:
    """Return the height at which modelled walls begin. The rim of a slab is too low to count as a wall."""
    return surfaces.walls_begin(least_height=0.5)


def _is_sunk(surfaces: Surfaces, footing: float) -> bool:
    """Whether the walls go down through the simulators' plane at 0, on which a slab or the furniture lies."""
    if not (-HEADROOM < footing < -LEVEL and surfaces.wall_box[1][2] > -2 * footing):
        return False
    heights, areas = surfaces.triangles[surfaces.upright, :, 2], surfaces.areas[surfaces.upright]
    # Furniture begins at height 0. A wall that is only split there has as much area that ends there.
    begins, ends = (areas[np.abs(edge) <= LEVEL / 2].sum() for edge in (heights.min(1), heights.max(1)))
    return has_ground(surfaces, 0.0) or bool(begins > 2 * ends + _LEAST_FURNITURE)


def _is_modelled(surfaces: Surfaces, height: float) -> bool:
    """Whether a floor is mostly large faces, unlike that of a scan."""
    flat = surfaces.flat
    areas = surfaces.areas[flat][np.abs(surfaces.triangles[flat, 0, 2] - height) <= LEVEL]
    return bool(areas[areas > LARGE_FACE].sum() > areas.sum() / 2)


def _slabs(nodes: Bools, top: float, lattice: Lattice) -> Scene:
    low, high = np.split(lattice.rectangles(nodes), 2, axis=1)
    boxes = np.hstack([(low + high) / 2, high - low]).tolist()
    return solids_to_scene("", [_slab(x, y, length, width, top) for x, y, length, width in boxes])


def _slab(x: float, y: float, length: float, width: float, top: float) -> Solid:
    return Solid(x, y, 0, length, width, top - 0.1, top, finish=2)
