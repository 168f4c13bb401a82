"""A disk cache of prepared buildings, keyed by the content of every file that they were read from.

The files that a scene refers to are known only after it has been read, so a look-up has two steps. A key made from the
scene file, its options and the code finds the list of those files. That key and their contents find the building.
"""

import hashlib
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from navol.errors import NavolError, require
from navol.files import cache_folder, file_digest, prune_cache, replacing, write_atomically
from navol.grid import Grid
from navol.scenes.readers.building import Building, read_building
from navol.scenes.readers.source import Source
from navol.scenes.scene import Scene

MAX_BYTES = 20 << 30
"""When the cache is larger than this, the least recently used buildings are deleted."""
MAX_FILE_BYTES = 4 << 30
_ARRAYS = ("triangles", "colours", "uv", "texture_of", "keep_out")
_FACTS = ("geometry", "size", "up", "scale", "notes")
_LIBRARIES = ("trimesh", "mapbox_earcut", "DracoPy", "pillow", "usd-core")


def prepared(source: Source) -> Building:
    """Return a source's building: from the cache if it has an intact copy, and else from the files.

    A cache that cannot be read or written is not an error.
    """
    key = _source_key(source)
    with suppress(
        NavolError, OSError, ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile
    ):
        folder = cache_folder("scenes")
        referred = json.loads((folder / f"{key}.json").read_bytes())
        entry = folder / _entry_name(key, source, referred)
        building = _load(entry)
        entry.touch()
        return replace(building.named(source.name), files=_existing_files(source, referred))
    used: list[Path] = []
    building = read_building(source, used)
    # Relative names stay valid when the folder is moved or copied.
    referred = sorted({os.path.relpath(file, source.path.parent) for file in used})
    with suppress(NavolError, OSError):
        folder = cache_folder("scenes")
        _store(building, folder / _entry_name(key, source, referred))
        write_atomically(folder / f"{key}.json", json.dumps(referred).encode())
        prune_cache(folder, MAX_BYTES)
    return replace(building, files=_existing_files(source, referred))


def _existing_files(source: Source, referred: list[str]) -> tuple[Path, ...]:
    files = [source.path.absolute(), *(_locate(source, name) for name in referred)]
    return tuple(file for file in dict.fromkeys(files) if content_digest(file))


def _locate(source: Source, name: str) -> Path:
    return Path(os.path.normpath(source.path.parent.absolute() / name))


def _source_key(source: Source) -> str:
    path, mask = source.path, source.reading.keep_out
    require(path.is_file(), f"there is no scene at {path}")
    require(path.stat().st_size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GB")
    layer = source.layer and (source.layer.index, source.layer.twin.name)
    options = replace(source.reading, keep_out=mask and Path(os.path.relpath(mask, path.parent))), source.units, layer
    return _hash(_code_version(), path.name, content_digest(path), options)


def _entry_name(key: str, source: Source, referred: list[str]) -> str:
    return _hash(key, [(name, content_digest(_locate(source, name))) for name in referred]) + ".npz"


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def content_digest(path: Path) -> str | None:
    """Return a file's SHA-256 digest, which is cached until the file changes.

    Returns None for a file that cannot be read, so that it counts as a change when the file appears.
    """
    with suppress(OSError):
        if path.is_file():
            state = path.stat()
            return _digest(path, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
    return None


@lru_cache(1 << 16)
def _digest(path: Path, state: tuple[int, ...]) -> str:
    """Return the file's digest. `state` is only part of the cache key, so that a changed file is read again."""
    return file_digest(path)


@cache
def _code_version() -> str:
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    return _hash(versions, [content_digest(file) for file in sorted(Path(__file__).parents[1].rglob("*.py"))])


def _store(building: Building, entry: Path) -> None:
    first = building.storeys[0]
    arrays: dict[str, Any] = {name: getattr(first, name) for name in _ARRAYS}
    arrays |= {f"texture{k}": texture for k, texture in enumerate(first.textures)}
    arrays |= {f"indoors{k}": s.indoors.values > 0 for k, s in enumerate(building.storeys) if s.indoors}
    facts = {name: getattr(building, name) for name in _FACTS} | {
        "textures": len(first.textures),
        "storeys": [(s.floor_z, s.bounds, s.indoors and s.indoors[1:]) for s in building.storeys],
    }
    with replacing(entry) as file:
        np.savez(file, facts=json.dumps(facts), **arrays)


def _load(entry: Path) -> Building:
    """Read a building from the cache. If the entry is damaged, the archive's checksums make this raise an error."""
    with np.load(entry) as stored:
        facts = json.loads(stored["facts"].item())
        textures = tuple(stored[f"texture{k}"] for k in range(facts["textures"]))
        scene = Scene("", textures=textures, **{name: stored[name] for name in _ARRAYS})
        storeys = tuple(
            replace(
                scene,
                floor_z=floor_z,
                bounds=tuple(bounds),
                indoors=lattice and Grid(stored[f"indoors{k}"].astype(np.float32), *lattice),
            )
            for k, (floor_z, bounds, lattice) in enumerate(facts["storeys"])
        )
    return Building(
        storeys, facts["geometry"], tuple(facts["size"]), facts["up"], facts["scale"], tuple(facts["notes"])
    )
