"""Splits a mesh, in metres and with Z up, into its storeys."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from navol.arrays import Bools, Floats
from navol.errors import require
from navol.scenes import floor
from navol.scenes.limits import MAX_AREA, check_area, check_distance, check_extent
from navol.scenes.masks import grow
from navol.scenes.raster import Lattice, tiles
from navol.scenes.readers import indoors
from navol.scenes.readers.ground import SAME_STOREY, Level, choose_storeys, find_levels, has_ground
from navol.scenes.readers.holes import STEP, patches
from navol.scenes.readers.indoors import Enclosure, outdoor_notes
from navol.scenes.readers.levelling import level_floors
from navol.scenes.readers.plane import PLANE_MARGIN, Plane, plane_below, plane_beside, plane_height, whole_plane
from navol.scenes.readers.source import Reading
from navol.scenes.readers.surfaces import HEADROOM, LEVEL, Surfaces
from navol.scenes.readers.units import LEAST_LENGTH
from navol.scenes.readers.voids import Voids
from navol.scenes.scene import Scene, geometry_hash, join

_SITE_MARGIN = 10.0
"""If the ground is too large to keep whole, this many metres of it are kept around the building."""
_CUT_DOWN = f"has a ground that is too large, which is cut down to {_SITE_MARGIN:.0f} m around the building"
_NOTABLE_SHARE = 0.2
"""The user gets a note if more than this share of a storey is left out."""


class Site:
    """Finds the storeys of a building and the ground around it. The scene that it is given is levelled in place."""

    storeys: tuple[Scene, ...]
    geometry: str
    """The hash that becomes `Building.geometry`."""
    notes: list[str]

    def __init__(self, scene: Scene, reading: Reading, name: Path) -> None:
        self._scene = scene
        self._reading = reading
        self._name = name
        self._surfaces = Surfaces(scene.triangles)
        self.notes = []
        self._low, self._high = low, high = self._corners()
        self._check_rough_area()
        self.geometry = geometry_hash(scene)
        if changes := level_floors(self._surfaces, (low + high) / 2):
            self._surfaces = Surfaces(scene.triangles)
            self.notes += changes
        self._lattice = Lattice.over(low - PLANE_MARGIN, high + PLANE_MARGIN, indoors.CELL)
        self._plane_z: float | None = None
        heights = self._find_heights()
        self._close_holes(heights)
        storeys = [self._storey(height) for height in heights]
        self.storeys = tuple(replace(storey, keep_out=self._scene.keep_out) for storey in storeys)

    @property
    def size(self) -> tuple[float, ...]:
        low, high = self._surfaces.box
        return tuple((high - low).tolist())

    def _corners(self) -> tuple[Floats, Floats]:
        """Return the lowest and highest (x, y) to use. A simulator's world often has kilometres of ground."""
        low, high = (corner[:2] for corner in self._surfaces.box)
        whole = np.prod(high - low)
        if np.prod(high - low + 2 * PLANE_MARGIN) > MAX_AREA and self._surfaces.upright.any():
            first, last = (corner[:2] for corner in self._surfaces.wall_box)
            low, high = np.maximum(low, first - _SITE_MARGIN), np.minimum(high, last + _SITE_MARGIN)
        if np.prod(high - low) < whole:
            self.notes.append(_CUT_DOWN)
        check_extent(low - PLANE_MARGIN, high + PLANE_MARGIN, self._name)
        check_distance(low, high, self._name)
        return low, high

    def _check_rough_area(self) -> None:
        """Refuse a floor that is far too large on a coarse lattice, before the work on a fine one."""
        surfaces, lattice = self._surfaces, Lattice.over(self._low, self._high, 0.5)
        if surfaces.base > MAX_AREA:
            walls, flats = surfaces.triangles[surfaces.upright], surfaces.triangles[surfaces.flat]
            ground = lattice.cover(flats, surfaces.footing - SAME_STOREY, surfaces.footing + SAME_STOREY)
            if (enclosed := Enclosure(walls, flats, surfaces.footing, lattice).enclosed) is not None:
                check_area(lattice.area(ground & enclosed), self._name)

    def _find_heights(self) -> list[float]:
        """Return the heights of the floors to drive on. A plane is added to the scene for a floor that it lacks."""
        surfaces, wanted = self._surfaces, self._reading.floor
        levels = find_levels(surfaces, self._lattice)
        heights, plane = self._with_plane(choose_storeys(levels))
        left_out = _levels_left_out(levels, heights)
        if wanted is None:
            self.notes += [
                f"has {level.area:,.0f} m2 at {level.height:z.2f} m that the robot cannot drive on to: "
                f"--floor {level.height:z.2f} takes that level"
                for level in left_out
            ]
        else:
            near = [level.height for level in left_out if abs(level.height - wanted) <= LEVEL]
            near += [height for height in heights if abs(height - wanted) <= SAME_STOREY]
            if near or has_ground(surfaces, wanted):
                heights = near[:1] or [wanted]
            else:
                require(
                    not (heights and wanted > heights[0]),
                    f"{self._name} has no floor at {wanted:g} m, only at {', '.join(f'{z:z.2f}' for z in heights)}: "
                    "change --floor",
                )
                heights = []
        if not heights:
            heights = [plane_height(surfaces, self._lattice, self._name) if wanted is None else wanted]
            self._add_plane(whole_plane(surfaces, heights[0]))
            self.geometry = geometry_hash(self._scene)
        elif plane and plane.floor_z == heights[0]:
            self._add_plane(plane)
        return heights

    def _with_plane(self, storeys: list[Level]) -> tuple[list[float], Plane | None]:
        """Return the storeys' floor heights, and a plane for the lowest storey if its slabs are not its whole floor."""
        surfaces, lattice = self._surfaces, self._lattice
        if not storeys:
            return [], None
        if plane := plane_beside(surfaces, storeys[0], lattice):
            return [plane.floor_z, *(s.height for s in storeys[1:] if s.height >= plane.floor_z + HEADROOM)], plane
        if self._reading.floor is None and (plane := plane_below(surfaces, storeys[0], lattice)):
            top = surfaces.wall_box[1][2]  # With only a parapet above it, a slab is the roof.
            return [plane.floor_z, *(s.height for s in storeys if s.height + HEADROOM < top)], plane
        return [storey.height for storey in storeys], None

    def _add_plane(self, plane: Plane) -> None:
        self._scene, self._plane_z = join(self._scene.name, [self._scene, plane.mesh]), plane.floor_z
        self.notes.append(plane.note)

    def _close_holes(self, heights: list[float]) -> None:
        lattice = Lattice.over(self._low, self._high, floor.CELL)
        surfaces = self._surfaces if self._plane_z is None else Surfaces(self._scene.triangles)
        mended = [patches(surfaces, height, lattice) for height in heights]
        if holes := sum(count for _, count in mended):
            self._scene = join(self._scene.name, [self._scene, *(mesh for mesh, _ in mended)])
            self.notes.append(f"had small holes in its floor, which are closed: {holes}")

    def _storey(self, floor_z: float) -> Scene:
        surfaces, lattice = self._surfaces, self._lattice
        ground = lattice.cover(self._scene.triangles, floor_z - STEP, floor_z + STEP)
        require(ground.any(), f"{self._name} has no floor at a height of {floor_z:.2f} m")
        walls = surfaces.triangles[surfaces.upright]
        enclosure = Enclosure(walls, surfaces.triangles[~surfaces.upright], floor_z, lattice)
        inside = enclosure.indoors(ground)
        if lattice.area(ground) > MAX_AREA and inside is not None:
            ground = self._cut_down(ground, inside)
        check_area(lattice.area(ground), self._name)

        if (enclosed := enclosure.enclosed) is not None and (whole := lattice.area(enclosed)):
            missing = Voids(enclosed, ground, walls, floor_z, lattice).missing_area
            if missing > _NOTABLE_SHARE * whole:
                self.notes.append(f"has no floor at {floor_z:z.2f} m in {missing:,.0f} m2 within its walls")
        if not self._reading.outdoors:
            # A plane is not the file's own ground, so only its part among the walls counts.
            own = ground & enclosure.among_walls if floor_z == self._plane_z else ground
            self.notes += outdoor_notes(own, inside, lattice)

        # A chair, or a building that was scaled to fit a unit cube, gets none of the plane around it.
        small = (self._high - self._low).max() < LEAST_LENGTH
        bounds = (*self._low.tolist(), *self._high.tolist()) if small else lattice.bounds(ground)
        grid = None if inside is None else lattice.grid(inside)
        return replace(self._scene, floor_z=floor_z, indoors=grid, bounds=bounds)

    def _cut_down(self, ground: Bools, inside: Bools) -> Bools:
        """Make the ground that is far from the building a keep-out zone. Returns a mask of the remaining ground."""
        near = grow(inside, self._lattice.nodes(_SITE_MARGIN))
        zones = tiles(self._lattice.rectangles(~near), 0.0).astype(np.float32)
        self._scene = replace(self._scene, keep_out=zones)
        if _CUT_DOWN not in self.notes:
            self.notes.append(_CUT_DOWN)
        return ground & near


def _levels_left_out(levels: list[Level], heights: list[float]) -> list[Level]:
    """The large levels indoors that are a step or a few above or below a storey's floor."""
    inside = [level for level in levels if not level.outdoors]
    largest = max((level.area for level in inside), default=0.0)
    return [
        level
        for level in inside
        if level.area > _NOTABLE_SHARE * largest
        and STEP < min(abs(level.height - height) for height in heights) < HEADROOM
    ]
