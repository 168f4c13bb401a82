"""A collection of any number of scenes. Only the scenes in use are in memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from navol.errors import NavolError, require
from navol.scenes.readers.building import Building, flags_against_a_map, is_map
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.source import Source
from navol.scenes.scene import Scene


class Storey(NamedTuple):
    source: Source
    number: int
    """The storey's index in its building, counted from 0 at the bottom."""
    geometry: str
    """The building's geometry hash (`Building.geometry`) when it was first read."""
    files: tuple[Path, ...] = ()
    """All the files that the building was read from."""


class Library(Sequence[Scene]):
    """A sequence of storeys, each loaded from the cache on every access. It is small enough to send to any process."""

    def __init__(self, storeys: Sequence[Storey]) -> None:
        self.storeys = storeys

    def __len__(self) -> int:
        return len(self.storeys)

    def __getitem__(self, index: Any) -> Any:
        storey = self.storeys[index]
        building = prepared(storey.source)
        require(building.geometry == storey.geometry, f"{storey.source.path} has changed since the run began")
        return building.storeys[storey.number]


def survey[Result](sources: Sequence[Source], examine: Callable[[Source, Building], Result]) -> list[Result]:
    """Return the result of `examine` for each building. The buildings are opened one at a time.

    If any cannot be read, or `examine` raises NavolError for it, one error lists all of those.
    """
    check_flags(sources)
    results, faults = [], []
    for source in sources:
        try:
            results.append(examine(source, prepared(source)))
        except NavolError as error:
            faults.append(str(error))
    if any(source.layer for source in sources):
        from navol.scenes.readers.formats.mesh_file import forget_stack

        forget_stack()
    refuse_scenes(faults, len(sources))
    return results


def check_flags(sources: Sequence[Source]) -> None:
    """Refuse options that apply only to meshes if all the scenes are maps. A map among meshes only gets a note."""
    if sources and all(map(is_map, sources)):
        flags = " and ".join(flags_against_a_map(sources[0].reading))
        require(
            not flags,
            f"{sources[0].path} is a ROS map, with one floor at 0 m and the size that its `resolution` gives: "
            f"leave out {flags}",
        )


def refuse_scenes(faults: Sequence[str], scene_count: int) -> None:
    if len(faults) > 1:
        listed = " ".join(f"({number}) {fault}." for number, fault in enumerate(faults, 1))
        raise NavolError(f"{len(faults)} of {scene_count} scenes cannot be used. {listed}")
    require(not faults, "".join(faults))
