"""`navol scene`: reports how scene files are read, and draws them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from navol.errors import NavolError, require
from navol.evaluation.scene_picture import ROUTES, ScenePicture
from navol.planner.episodes import PATIENT_TRIES, choose_routes, draw_episodes, episode_notes
from navol.robot.settings import Robot, load_robot
from navol.scenes.floor import CELL, Floor
from navol.scenes.library import check_flags, refuse_scenes
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import find_scenes
from navol.scenes.readers.source import Reading, Source
from navol.services.cli.arguments import parse_arguments
from navol.services.options import Flat
from navol.services.outputs import check_output, signature
from navol.text import say

_LEAST_ISLAND = 1.0
"""The area, in square metres, of the smallest connected walkable region that is reported."""


@dataclass(frozen=True)
class Options:
    """Report how navol reads scene files, and draw them. The command fails if any is unfit for training."""

    paths: tyro.conf.Positional[tuple[Path, ...]]
    """Scene files or folders."""
    picture: Path | None = None
    """A PNG file to draw each storey in, with sample routes and the robot's view at their starts."""
    robot: str = "standard"
    """A robot preset or a YAML file. The robot's footprint decides what is walkable."""
    json: bool = False
    """Print one JSON object in place of the text."""
    reading: Annotated[Reading, Flat] = Reading()

    def __post_init__(self) -> None:
        require(self.paths, "name a scene file or a folder of them")
        if self.picture:
            require(self.picture.suffix.lower() == ".png", f"--picture must name a .png file, not {self.picture}")
            require(self.picture.parent.is_dir(), f"there is no folder {self.picture.parent} for the picture")


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "scene", arguments)
    robot = load_robot(options.robot)
    picture = ScenePicture(options.picture, robot) if options.picture else None
    sources = find_scenes(options.paths, options.reading)
    check_flags(sources)
    reports = []
    inputs = [source.path for source in sources]
    _check_picture(options, inputs)
    for source in sources:
        reports.append(_report(source, robot, picture, inputs))
        if not options.json and reports[-1]["storeys"]:
            for line in _lines(reports[-1]):
                say(line)
    if options.json:
        print(json.dumps({"scenes": reports}, indent=2))
    if picture:
        _check_picture(options, inputs)
        picture.save(signature("scene"))
    refuse_scenes([report["error"] for report in reports if report["error"]], len(reports))
    return 0


def _check_picture(options: Options, inputs: list[Path]) -> None:
    if options.picture:
        check_output(options.picture, "scene", inputs, option="--picture")


def _report(source: Source, robot: Robot, picture: ScenePicture | None, inputs: list[Path]) -> dict[str, Any]:
    """Return the report on one scene, and draw it in `picture`. The files that are read are appended to `inputs`."""
    report: dict[str, Any] = {"name": source.name, "path": str(source.path)}
    try:
        building = prepared(source)
        inputs += building.files
        storeys = [_storey(Floor(storey, robot.footprint), picture) for storey in building.storeys]
    except NavolError as error:
        return report | {"storeys": [], "error": str(error)}
    faults = [storey["error"] for storey in storeys]
    return report | {
        "size": [round(side, 2) for side in building.size],
        "triangles": len(building.storeys[0].triangles),
        "up": building.up,
        "scale": building.scale,
        "notes": building.notes,
        "storeys": storeys,
        "error": "; ".join(faults) if all(faults) else None,
    }


def _storey(floor: Floor, picture: ScenePicture | None) -> dict[str, Any]:
    fault = None
    try:
        floor = choose_routes(floor)
    except NavolError as error:
        fault = str(error)
    if picture:
        rng = np.random.default_rng(0)
        count = 0 if fault else ROUTES
        picture.add(floor, [draw_episodes(floor, 1, rng, tries=PATIENT_TRIES)[0] for _ in range(count)])
    areas = np.sort(floor.islands()[1])[::-1] * CELL**2
    fits = floor.clearance.values >= floor.footprint.radius
    return {
        "floor_z": round(floor.scene.floor_z, 4) + 0.0,
        "walkable_area": round(int(np.count_nonzero(fits & floor.indoors)) * CELL**2, 1),
        "islands": areas[areas >= _LEAST_ISLAND].round(1).tolist(),
        "episode_area": 0.0 if fault else round(int(np.count_nonzero(floor.roomy)) * CELL**2, 1),
        "notes": [] if fault else episode_notes(floor),
        "error": fault,
    }


def _lines(report: dict[str, Any]) -> list[str]:
    lines = [
        f"{report['name']}: {' x '.join(f'{side:.1f}' for side in report['size'])} m, "
        f"{report['triangles']:,} triangles, {report['up'].upper()} up, unit {report['scale']:g} m",
        *report["notes"],
    ]
    for number, storey in enumerate(report["storeys"], 1):
        islands = len(storey["islands"])
        lines.append(
            f"storey {number} at {storey['floor_z']:z.2f} m: {storey['walkable_area']:,.0f} m2 walkable, "
            f"{islands} {'island' if islands == 1 else 'islands'}, "
            + ("no episodes" if storey["error"] else f"starts and goals in {storey['episode_area']:,.0f} m2")
        )
        lines += [f"  {note}" for note in storey["notes"]]
    return [lines[0], *(f"  {line}" for line in lines[1:])]
