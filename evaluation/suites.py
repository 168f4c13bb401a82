"""Sets of episodes to be scored on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np

from navol.errors import NavolError, require
from navol.evaluation.episode_file import Task, read_tasks
from navol.grid import sample
from navol.planner.cost_field import Point, geodesics
from navol.planner.episodes import Episode, draw_episodes
from navol.scenes.files import Reading, find_scenes, read_scene
from navol.scenes.floor import Floor
from navol.scenes.generator import generate
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint

DRAWN_EPISODES = 25
"""Episodes in each scene that has no table of its own."""
_VALIDATION_SEEDS = range(1000, 1008)

Suite = Iterator[list[Episode]]
"""The episodes of one scene after another."""


def draw(floor: Floor, count: int, seed: int) -> list[Episode]:
    """Episodes with a goal each."""
    rng = np.random.default_rng(seed)
    return [draw_episodes(floor, 1, rng)[0] for _ in range(count)]


def generated_suite(footprint: Footprint, count: int | None = None) -> Suite:
    """The benchmark's 16 buildings, from seeds 0 to 15, with 25 episodes each.

    They are stored, not generated again, so that the generator is free to change. Another body than the standard one
    gets episodes that are drawn for it.
    """
    with files(__package__).joinpath("generated.npz").open("rb") as file, np.load(file) as stored:
        buildings = [(str(name), stored[f"{name}/solids"], stored[f"{name}/episodes"]) for name in stored["names"]]
    for seed, (name, solids, table) in enumerate(buildings):
        floor = Floor(solids_to_scene(name, solids), footprint)
        if footprint == Footprint():
            yield [Episode(floor, (x, y, yaw), (u, v), length) for x, y, yaw, u, v, length in table[:count].tolist()]
        else:
            yield draw(floor, len(table[:count]), seed)


def validation_suite(footprint: Footprint, count: int) -> Suite:
    """About `count` episodes in buildings that neither training nor the benchmark uses."""
    seeds = _VALIDATION_SEEDS[:count]
    for seed in seeds:
        try:
            yield draw(Floor(generate(seed), footprint), count // len(seeds), seed)
        except NavolError:  # The building has no route for a robot this wide.
            continue


def file_suite(
    paths: Iterable[Path], table: Path | None, reading: Reading, footprint: Footprint, count: int | None, seed: int
) -> Suite:
    """Each scene with the episodes of `table`, or of the episodes.csv beside it, or else with drawn ones."""
    scenes = find_scenes(paths)
    require(table is None or len(scenes) == 1, f"--episodes goes with one scene, not {len(scenes)}")
    tables = [table or scene.with_name("episodes.csv") for scene in scenes]
    tasks = [read_tasks(file)[:count] if table or file.exists() else None for file in tables]
    for scene, file, listed in zip(scenes, tables, tasks, strict=True):
        if listed is None:
            yield draw(Floor(read_scene(scene, reading), footprint), count or DRAWN_EPISODES, seed)
            continue
        require(tables.count(file) == 1, f"{file} lies beside several scenes: name the one that it belongs to")
        floors = {z: Floor(read_scene(scene, reading, z), footprint) for z in {task.floor_z for task in listed}}
        yield _check(listed, floors)


def _check(tasks: list[Task], floors: dict[float | None, Floor]) -> list[Episode]:
    """Measure each task's geodesic, and refuse the first that cannot be driven."""
    by_goal: dict[tuple[Floor, Point], list[Task]] = defaultdict(list)
    for task in tasks:
        floor = floors[task.floor_z]
        for end, point in (("start", task.start[:2]), ("goal", task.goal)):
            fits = sample(floor.clearance, *point) >= floor.footprint.radius
            require(fits, f"{task.source}: the robot does not fit at the {end} {point} in {floor.scene.name}")
        by_goal[floor, task.goal].append(task)
    lengths: dict[Task, float] = {}
    for (floor, goal), group in by_goal.items():
        lengths |= zip(group, geodesics(floor, goal, [task.start[:2] for task in group]).tolist(), strict=True)
    for task in tasks:
        require(math.isfinite(lengths[task]), f"{task.source}: the robot cannot reach the goal from the start")
    return [Episode(floors[task.floor_z], task.start, task.goal, lengths[task]) for task in tasks]
