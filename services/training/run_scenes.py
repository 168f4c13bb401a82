"""Checks that a resumed run has the same scenes as before."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from navol.scenes.library import Library
from navol.scenes.readers.cache import content_digest
from navol.scenes.readers.formats.map_file import read_keep_out
from navol.text import warn


def scene_record(scenes: Library) -> dict[str, Any]:
    """Return the scene entries of run.json: digests of each scene's geometry, files and keep-out mask, by its path."""
    record: dict[str, dict[str, Any]] = {"scenes": {}, "scene_files": {}, "keep_out": {}}
    for storey in scenes.storeys:
        source = storey.source
        name = str(source.layer.twin if source.layer else source.path)
        if name in record["scenes"]:
            continue
        record["scenes"][name] = storey.geometry
        record["scene_files"][name] = _digest(storey.files)
        if source.reading.keep_out:
            read_keep_out(source.reading.keep_out, used := list[Path]())
            record["keep_out"][name] = _digest(used)
    return record


def changed_scenes(before: dict[str, Any], now: dict[str, Any], read_alike: bool) -> list[str]:
    """Return the names of the settings that differ between two results of `scene_record`. Paths may differ.

    The same files, read with the same options (`read_alike`), count as the same scenes even if this version of navol
    makes other triangles from them. If `before` has no digests of files, only the files' names are compared.
    """

    def same(entry: str) -> bool:
        return sorted(before[entry].values()) == sorted(now[entry].values())

    changed = ["keep-out zones"] if "keep_out" in before and not same("keep_out") else []
    if same("scenes"):
        return changed
    same_files = same("scene_files") if "scene_files" in before else _names(before) == _names(now)
    if not (same_files and read_alike):
        return ["scenes", *changed]
    cause = "navol has" if "scene_files" in before else "navol or their files have"
    warn(f"The run's scenes do not come out as they did before, because {cause} changed. It goes on in the new ones")
    return changed


def _digest(files: Iterable[Path]) -> str:
    """Return a SHA-256 digest of the files' contents. It does not depend on their paths or their order."""
    return hashlib.sha256("".join(sorted(set(filter(None, map(content_digest, files))))).encode()).hexdigest()


def _names(record: dict[str, Any]) -> list[str]:
    return sorted(Path(path).name for path in record["scenes"])
