"""From a scene file to its storeys, ready to drive in."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.scenes import floor, indoors
from navol.scenes.contents import Contents, assemble
from navol.scenes.frame import LEAST_LENGTH, find_scale, find_up, rotation
from navol.scenes.ground import PLANE_MARGIN, SAME_STOREY, find_floors, find_tilt, has_ground, plane_height, plane_under
from navol.scenes.holes import STEP, patches
from navol.scenes.raster import Lattice
from navol.scenes.ros_map import MAP_SUFFIXES, read_keep_out, read_ros_map
from navol.scenes.scene import Scene, join
from navol.scenes.source import USD_SUFFIXES, Source
from navol.scenes.surfaces import Surfaces

MAX_DISTANCE = 20_000.0
"""Metres from the origin, past which float32 is coarser than 2 mm."""
_ENOUGH_TRIANGLES = 200_000
"""To tell the up axis and the unit by."""
_SITE_MARGIN = 10.0
"""Metres around the building that are kept of a ground too large to keep whole."""


@dataclass(frozen=True)
class Building:
    storeys: tuple[Scene, ...]
    """From the bottom up. They share their triangles."""
    geometry: str
    """A hash of the triangles as they were read, by which a run knows its scenes again."""
    size: tuple[float, ...]
    """Metres along x, y and z."""
    up: str = "z"
    scale: float = 1.0
    notes: tuple[str, ...] = ()
    """What was decided that the file does not say."""
    files: tuple[Path, ...] = ()
    """Every file that was read for it, by its absolute path: the scene file first, then those that it refers to."""

    def named(self, name: str) -> "Building":
        names = [f"{name}/storey-{k + 1}" for k in range(len(self.storeys))] if len(self.storeys) > 1 else [name]
        return replace(self, storeys=tuple(replace(s, name=n) for s, n in zip(self.storeys, names, strict=True)))


def read_building(source: Source, used: list[Path]) -> Building:
    """The other files that are looked for, found or not, are added to `used`."""
    reading = source.reading
    if source.path.suffix.lower() in MAP_SUFFIXES:
        scene = read_ros_map(source.path, used)
        low, high = np.reshape(scene.bounds or (), (2, 2))
        _check_distance(low, high, source.path)
        building = Building((scene,), _hash(scene), (*(high - low).tolist(), float(scene.triangles[..., 2].max())))
    else:
        building = _settle(source, used)
    storeys = building.storeys
    if reading.keep_out:
        zones = np.concatenate([storeys[0].keep_out, read_keep_out(reading.keep_out, used)])
        storeys = tuple(replace(storey, keep_out=zones) for storey in storeys)
        building = replace(building, notes=(*building.notes, f"keeps out of the zones in {reading.keep_out.name}"))
    if reading.outdoors:
        storeys = tuple(replace(storey, indoors=None) for storey in storeys)
    return replace(building, storeys=storeys).named(source.name)


def _settle(source: Source, used: list[Path]) -> Building:
    name, wanted = source.layer.twin if source.layer else source.path, source.reading.floor
    scene, up, scale, notes = _stand_up(_contents(source, used), source, name)
    surfaces = Surfaces(scene.triangles)
    low, high = _site(surfaces, name)
    geometry = _hash(scene)
    if (tilt := find_tilt(surfaces)) is not None:
        # Heights alone are changed, so that x and y stay those of the user's maps and episodes.
        scene.triangles[..., 2] -= (scene.triangles[..., :2] - (low + high) / 2) @ tilt
        surfaces = Surfaces(scene.triangles)
        notes.append(f"leans by {np.degrees(np.hypot(*tilt)):.1f} degrees, and is levelled about its middle")
    lattice = Lattice.over(low - PLANE_MARGIN, high + PLANE_MARGIN, indoors.CELL)

    heights = find_floors(surfaces, lattice)
    floorless = not heights
    if wanted is not None:
        near = [height for height in heights if abs(height - wanted) <= SAME_STOREY]
        floorless = not (near or has_ground(surfaces, wanted))
        require(
            not (floorless and heights and wanted > heights[0]),
            f"{name} has no floor at {wanted:g} m, only at {', '.join(f'{z:z.2f}' for z in heights)}: change --floor",
        )
        heights = near or [wanted]
    if floorless:
        heights = heights or [plane_height(surfaces, lattice, name)]
        scene = join(scene.name, [scene, plane_under(surfaces, heights[0])])
        notes.append(f"has no floor mesh, so it stands on a plane at {heights[0]:z.2f} m")
        geometry = _hash(scene)

    mended = [] if floorless else [patches(surfaces, z, Lattice.over(low, high, floor.CELL)) for z in heights]
    if holes := sum(count for _, count in mended):
        scene = join(scene.name, [scene, *(tiles for tiles, _ in mended)])
        notes.append(f"had small holes in its floor, which are closed: {holes}")
    walls, roofs = surfaces.triangles[surfaces.upright], surfaces.triangles[~surfaces.upright]
    # A chair, or a building that was scaled to fit a unit cube, gets none of the plane around it.
    site = (*low.tolist(), *high.tolist()) if (high - low).max() < LEAST_LENGTH else None
    storeys = []
    for z in heights:
        ground = lattice.cover(scene.triangles, z - STEP, z + STEP)
        require(ground.any(), f"{name} has no floor at a height of {z:.2f} m")
        inside = indoors.find_indoors(walls, roofs, z, ground, lattice)
        grid = None if inside is None else lattice.grid(inside)
        storeys.append(replace(scene, floor_z=z, indoors=grid, bounds=site or lattice.bounds(ground)))
    return Building(tuple(storeys), geometry, tuple(np.subtract(*surfaces.box[::-1]).tolist()), up, scale, tuple(notes))


def _contents(source: Source, used: list[Path]) -> Contents:
    """The readers are imported late: their libraries take a second, which a scene from the cache does without."""
    if source.path.suffix.lower() in USD_SUFFIXES:
        from navol.scenes.usd_file import read_usd_file

        return read_usd_file(source.path, source.reading.skip_missing, used)
    from navol.scenes.mesh_file import read_layer, read_mesh_file

    return read_layer(source.path, source.layer, used) if source.layer else read_mesh_file(source.path, used)


def _stand_up(contents: Contents, source: Source, name: Path) -> tuple[Scene, str, float, list[str]]:
    """The scene in metres with Z up, the up axis and the scale that made it so, and notes on those."""
    finite = all(np.abs(part.triangles).max() < 1e15 for part in contents.parts)
    require(finite, f"{name} has vertices that are not finite numbers")
    raw = Surfaces(np.concatenate([part.triangles for part in contents.parts]))
    require(raw.areas.any(), f"{name} has no surfaces")
    raw, reading, notes = raw.thinned(_ENOUGH_TRIANGLES), source.reading, []
    up = reading.up or find_up(raw, contents.up, reading.scale or contents.unit, name)
    scale = reading.scale or find_scale(raw.turned(rotation(up)), contents.unit, source.units, name)
    if not reading.up and up != contents.up:
        declared = contents.up.upper() if contents.up else "none"
        notes.append(f"has {up.upper()} up by its shape; it declares {declared}")
    if not reading.scale and scale != contents.unit:
        declared = f"{contents.unit:g} m" if contents.unit else "none"
        notes.append(f"has a unit of {scale:g} m by its height; it declares {declared}")
    return assemble(source.name, contents.parts, rotation(up) * scale), up, scale, notes


def _site(surfaces: Surfaces, name: Path) -> tuple[Floats, Floats]:
    """The lowest and highest x and y that matter. Simulators' worlds often lie on a ground kilometres wide."""
    low, high = (corner[:2] for corner in surfaces.box)
    if np.prod(high - low + 2 * PLANE_MARGIN) > floor.MAX_AREA and surfaces.upright.any():
        first, last = (corner[:2] for corner in surfaces.wall_box)
        low, high = np.maximum(low, first - _SITE_MARGIN), np.minimum(high, last + _SITE_MARGIN)
    floor.check_area(high - low, name)
    _check_distance(low, high, name)
    return low, high


def _check_distance(low: Floats, high: Floats, name: Path) -> None:
    distance = np.abs([low, high]).max()
    require(
        distance <= MAX_DISTANCE,
        f"{name} lies {distance / 1000:,.0f} km from its origin, over the limit of {MAX_DISTANCE / 1000:.0f}: "
        "export it in local coordinates",
    )


def _hash(scene: Scene) -> str:
    return hashlib.sha256(scene.triangles.round(4).data).hexdigest()
