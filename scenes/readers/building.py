"""From a scene file to its storeys, ready to drive in."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from navol.errors import require
from navol.scenes.readers.formats.contents import Contents, assemble
from navol.scenes.readers.formats.map_file import read_keep_out
from navol.scenes.readers.frame import find_up, rotation
from navol.scenes.readers.ground import SAME_STOREY
from navol.scenes.readers.ros_map import MAP_SUFFIXES, read_ros_map
from navol.scenes.readers.source import USD_SUFFIXES, Reading, Source
from navol.scenes.readers.storeys import Site
from navol.scenes.readers.surfaces import Surfaces
from navol.scenes.readers.units import find_scale
from navol.scenes.scene import Scene, geometry_hash

_ENOUGH_TRIANGLES = 200_000
"""The size of the sample of triangles from which the up axis and the unit are detected."""


@dataclass(frozen=True)
class Building:
    storeys: tuple[Scene, ...]
    """The storeys from the bottom up. They all share the same triangles."""
    geometry: str
    """A hash of the triangles as they were read. A resumed run uses it to check that it has the same scenes."""
    size: tuple[float, ...]
    """The size along x, y and z, in metres."""
    up: str = "z"
    scale: float = 1.0
    notes: tuple[str, ...] = ()
    """Notes for the user on what was inferred or left out. Each is a phrase that follows the building's name."""
    files: tuple[Path, ...] = ()
    """Every file that was read for it, by its absolute path: the scene file first, then those that it refers to."""

    def named(self, name: str) -> "Building":
        names = [f"{name}/storey-{k + 1}" for k in range(len(self.storeys))] if len(self.storeys) > 1 else [name]
        return replace(self, storeys=tuple(replace(s, name=n) for s, n in zip(self.storeys, names, strict=True)))


def read_building(source: Source, used: list[Path]) -> Building:
    """Read a mesh or a map, without the cache. Every other file that is looked for is appended to `used`."""
    reading = source.reading
    building = _read_map(source, used) if is_map(source) else _read_mesh(source, used)
    storeys = building.storeys
    if reading.keep_out:
        zones = np.concatenate([storeys[0].keep_out, read_keep_out(reading.keep_out, used)])
        storeys = tuple(replace(storey, keep_out=zones) for storey in storeys)
        building = replace(building, notes=(*building.notes, f"keeps out of the zones in {reading.keep_out.name}"))
    if reading.outdoors:
        storeys = tuple(replace(storey, indoors=None) for storey in storeys)
    return replace(building, storeys=storeys).named(source.name)


def is_map(source: Source) -> bool:
    return source.path.suffix.lower() in MAP_SUFFIXES


def flags_against_a_map(reading: Reading) -> list[str]:
    """Return the given flags that contradict a ROS map, which is in metres, with Z up and its floor at height 0."""
    holds = {
        "--scale": reading.scale in (None, 1),
        "--floor": abs(reading.floor or 0) <= SAME_STOREY,
        "--up": reading.up in (None, "z"),
    }
    return [flag for flag in holds if not holds[flag]]


def _read_map(source: Source, used: list[Path]) -> Building:
    scene, notes = read_ros_map(source.path, source.reading.outdoors, used)
    if flags := flags_against_a_map(source.reading):
        notes.append(f"is a ROS map, so it is read without {' and '.join(flags)}")
    low, high = np.reshape(scene.bounds or (), (2, 2))
    size = (*(high - low).tolist(), float(scene.triangles[..., 2].max()))
    return Building((scene,), geometry_hash(scene), size, notes=tuple(notes))


def _read_mesh(source: Source, used: list[Path]) -> Building:
    name = source.layer.twin if source.layer else source.path
    scene, up, scale, notes = _to_world_frame(_contents(source, used), source, name)
    site = Site(scene, source.reading, name)
    return Building(site.storeys, site.geometry, site.size, up, scale, (*notes, *site.notes))


def _contents(source: Source, used: list[Path]) -> Contents:
    """Read a mesh or USD file. The readers are imported late: that takes a second, which a cached scene saves."""
    if source.path.suffix.lower() in USD_SUFFIXES:
        from navol.scenes.readers.formats.usd_file import read_usd_file

        return read_usd_file(source.path, source.reading.skip_missing, used)
    from navol.scenes.readers.formats.mesh_file import read_layer, read_mesh_file

    return read_layer(source.path, source.layer, used) if source.layer else read_mesh_file(source.path, used)


def _to_world_frame(contents: Contents, source: Source, name: Path) -> tuple[Scene, str, float, list[str]]:
    """Return the scene in metres with Z up, the file's up axis and scale, and notes on how those were chosen."""
    finite = all(np.abs(part.triangles).max() < 1e15 for part in contents.parts)
    require(finite, f"{name} has vertices that are not finite numbers")
    raw = Surfaces(np.concatenate([part.triangles for part in contents.parts]))
    require(raw.areas.any(), f"{name} has no surfaces")
    raw = raw.thinned(_ENOUGH_TRIANGLES)
    reading = source.reading
    notes = list(contents.notes)
    up = reading.up or find_up(raw, contents.up, reading.scale or contents.unit, name)
    scale = reading.scale or find_scale(raw.turned(rotation(up)).straightened(), contents.unit, source.units, name)
    if not reading.up and up != contents.up:
        declared = contents.up.upper() if contents.up else "none"
        notes.append(f"has {up.upper()} up by its shape; it declares {declared}")
    if not reading.scale and scale != contents.unit:
        declared = f"{contents.unit:g} m" if contents.unit else "none"
        notes.append(f"has a unit of {scale:g} m by its height; it declares {declared}. If that is wrong, give --scale")
    return assemble(source.name, contents.parts, rotation(up) * scale), up, scale, notes
