"""Reads the folder layouts of NavOL's and NavDP's published scenes. They have more files than scenes, and Z up."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from navol.errors import NavolError, require
from navol.scenes.readers.source import USD_SUFFIXES, Layer, Reading, Source

NAVOL_EPISODES = "sample_100.npy"
NAVDP_EPISODES = "pointgoal_start_goal_pairs.npy"


def published_scenes(folder: Path, reading: Reading) -> list[Source]:
    """Return the scenes of a folder that has NavOL's or NavDP's layout. For any other folder the list is empty."""
    reading, name = replace(reading, up=reading.up or "z"), folder.resolve().name
    if (folder / "index.json").is_file() and (folder / "navmesh_scenes").is_dir():
        return _training_set(folder, reading)
    if (folder / "navmesh_scene.glb").is_file() or (folder / NAVOL_EPISODES).is_file():
        # Three copies of the same building, in order of preference.
        copies = [folder / copy for copy in ("scene.glb", "scene.usd", "navmesh_scene.glb")]
        return [Source(name, file, reading) for file in copies if file.is_file()][:1]
    if is_navdp(folder):
        stages = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in USD_SUFFIXES)
        stages.sort(key=lambda file: ("navigation" not in file.stem, len(file.stem)))
        reading = replace(reading, floor=reading.floor or 0.0)
        return [Source(name, file, reading, units=("metres", "centimetres")) for file in stages[:1]]
    return []


def is_navdp(folder: Path) -> bool:
    return any(folder.glob("*_start_goal_pairs.npy"))


def _training_set(folder: Path, reading: Reading) -> list[Source]:
    """Return the selected scenes of NavOL's training set. If the merged file exists they are cut out of it.

    Only the merged file has the colours.
    """
    index, selection, merged = folder / "index.json", folder / "selected.json", folder / "scene.glb"
    names = list(_read_json(index, dict))
    if selection.exists():
        numbers = _read_json(selection, list)
        require(all(isinstance(number, int) for number in numbers), f"{selection} must be a list of whole numbers")
        indexed, names = names, [f"scene_{number:03d}" for number in numbers]
        unknown = [name for name in names if name not in indexed]
        require(not unknown, f"{selection} selects {', '.join(unknown)}, which {index} does not list")
    require(names, f"{folder} selects no scene")
    alone = [folder / "navmesh_scenes" / f"{name}.glb" for name in names]
    if not merged.is_file():
        return [Source(file.stem, file, reading) for file in alone]
    return [Source(file.stem, merged, reading, layer=Layer(place, file)) for place, file in enumerate(alone)]


def _read_json(path: Path, kind: type) -> Any:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise NavolError(f"cannot read {path}: {error}") from error
    require(isinstance(data, kind), f"{path} must hold a JSON {'object' if kind is dict else 'list'}")
    return data
