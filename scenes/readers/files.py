"""Finds the scenes in the files and folders that a user names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from navol.errors import NavolError, require
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.published import is_navdp, published_scenes
from navol.scenes.readers.ros_map import MAP_SUFFIXES
from navol.scenes.readers.source import MESH_SUFFIXES, USD_SUFFIXES, Reading, Source
from navol.scenes.scene import Scene
from navol.text import printable

_MESHES = (*MESH_SUFFIXES[:2], *USD_SUFFIXES, *MESH_SUFFIXES[2:])
"""The suffixes of mesh files in order of preference: from the format with the most information to the least."""
_DEFAULT_READING = Reading()
_KINDS = ", ".join(_MESHES + MAP_SUFFIXES)
_MASK = re.compile(r"(.*[_-])?(keep[_-]?out|speed)([_-]mask)?", re.IGNORECASE)
"""The names that Nav2 gives to the masks of its costmap filters, which look like maps."""


def find_scenes(paths: Iterable[Path], reading: Reading = _DEFAULT_READING) -> list[Source]:
    """Return the scene files in `paths`, and those anywhere under the folders in `paths`, each with a unique name."""
    found: list[Source] = []
    for path in paths:
        require(path.exists(), f"there is no scene at {path}")
        inside = _without_parts(list(_search(path, reading, set()))) if path.is_dir() else _named(path, reading)
        require(inside, f"the folder {path} holds no scene ({_KINDS})")
        found += inside
    once = {(source.path.resolve(), source.layer and source.layer.index): source for source in found}
    return _with_unique_names([_with_mask(source) for source in once.values()])


def check_reading_has_scenes(reading: Reading, paths: Sequence[Path]) -> None:
    """Raise NavolError if reading options are given without scene files: generated buildings would ignore them."""
    given = [
        f"--{name.replace('_', '-')}"
        for name, value in asdict(reading).items()
        if value != getattr(_DEFAULT_READING, name)
    ]
    require(paths or not given, f"without --scenes there is no file for {' and '.join(given)} to apply to")


def read_scene(path: Path, reading: Reading = _DEFAULT_READING) -> Scene:
    """The lowest storey of the first scene at a path."""
    return prepared(find_scenes([path], reading)[0]).storeys[0]


def _named(file: Path, reading: Reading) -> list[Source]:
    require(file.suffix.lower() in _MESHES + MAP_SUFFIXES, f"{file} is not a kind of scene that navol reads ({_KINDS})")
    published = [source for source in published_scenes(file.parent, reading) if source.path == file]
    return published or [Source(file.stem, file, reading)]


def _search(folder: Path, reading: Reading, seen: set[Path]) -> Iterator[Source]:
    """Yield the scenes under a folder. `seen` has the folders searched so far, since a link may lead back to one."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise NavolError(f"cannot read the folder {folder}: {error.strerror}") from error
    if published := published_scenes(folder, reading):
        yield from published
        return
    meshes = [entry for entry in entries if entry.suffix.lower() in _MESHES and not entry.is_dir()]
    meshes.sort(key=lambda file: _MESHES.index(file.suffix.lower()), reverse=True)
    best_copies = {file.stem: file for file in meshes}.values()
    yield from (Source(file.stem, file, reading) for file in sorted([*best_copies, *filter(_is_map, entries)]))
    for inner in filter(Path.is_dir, entries):
        yield from _search(inner, reading, seen)


def _is_map(file: Path) -> bool:
    """Whether a YAML file is a ROS map. Only its text is searched, so a map with a mistake is reported, not skipped."""
    if file.suffix.lower() not in MAP_SUFFIXES or not file.is_file() or _MASK.fullmatch(file.stem):
        return False
    with suppress(OSError), file.open("rb") as text:
        return bool(
            re.search(rb"free_thresh|occupied_thresh|resolution.*origin", text.read(4096).replace(b"\0", b""), re.S)
        )
    return True


def _without_parts(sources: list[Source]) -> list[Source]:
    """Leave out USD files that are only assets: those that another refers to, and the library beside NavDP's scenes."""
    stages = {source.path for source in sources if source.path.suffix.lower() in USD_SUFFIXES}
    if benchmark := {stage for stage in stages if is_navdp(stage.parent)}:
        return [source for source in sources if source.path not in stages - benchmark]
    parts: set[Path] = set()
    for stage in sorted(stages, key=lambda path: len(path.parts)) if len(stages) > 1 else ():
        from navol.scenes.readers.formats.usd_file import usd_layers  # OpenUSD is slow to import.

        if stage.resolve() not in parts:
            with suppress(NavolError):  # It is reported when it is read.
                parts |= {layer.resolve() for layer in usd_layers(stage)} - {stage.resolve()}
    return [source for source in sources if source.path.resolve() not in parts]


def _with_mask(source: Source) -> Source:
    if source.reading.keep_out:
        return source
    names = f"{source.path.stem}_keepout", f"{source.path.stem}_keepout_mask", "keepout_mask", "keepout"
    masks = (source.path.with_name(name + suffix) for name in names for suffix in MAP_SUFFIXES)
    mask = next((mask for mask in masks if mask.is_file() and mask != source.path), None)
    return replace(source, reading=replace(source.reading, keep_out=mask))


def _with_unique_names(sources: list[Source]) -> list[Source]:
    """Make names unique: prefix equal names with their folders, and keep the suffix if they are in one folder."""
    trails, places = [], Counter((source.path.parent, source.name) for source in sources)
    for source in sources:
        folders = source.path.absolute().parent.parts[1:]
        name = source.path.name if places[source.path.parent, source.name] > 1 else source.name
        trails.append((*(folders[:-1] if folders[-1:] == (name,) else folders), name))
    names = [trail[-1] for trail in trails]
    for depth in range(2, max(map(len, trails), default=0) + 1):
        uses = Counter(names)
        names = [
            "/".join(trail[-depth:]) if uses[name] > 1 else name for name, trail in zip(names, trails, strict=True)
        ]
    return [replace(source, name=printable(name)) for source, name in zip(sources, names, strict=True)]
