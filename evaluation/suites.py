"""Evaluation suites: the sets of episodes on which a policy is scored."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from operator import countOf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from navol.errors import NavolError, require
from navol.evaluation.episode_file import Task, read_tasks, table_beside
from navol.grid import sample
from navol.planner.cost_field import Point, geodesics
from navol.planner.episodes import (
    LENGTHS,
    PATIENT_TRIES,
    TRIES,
    Episode,
    among,
    choose_routes,
    draw_episodes,
    drivable,
    report_notes,
)
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.scenes.library import survey
from navol.scenes.readers.building import Building
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import find_scenes
from navol.scenes.readers.ground import SAME_STOREY
from navol.scenes.readers.source import Reading, Source
from navol.scenes.scene import Scene
from navol.scenes.solids import solids_to_scene
from navol.scenes.tracks import Tracks, read_tracks, tracks_beside
from navol.text import warn
from navol.types import Footprint

DRAWN_EPISODES = 25
"""How many episodes are sampled in each scene that has no episode table."""
_VALIDATION_SEEDS = range(1000, 1008)
_FAULTS_SHOWN = 20
_EARLIEST = 60.0
"""Seconds by which an episode may begin before the first row of its tracks."""

Suite = Iterator[list[Episode]]
"""Yields a list of episodes for each scene."""


class _Route(NamedTuple):
    """An episode without its floor, so that those of many scenes can be held at once."""

    storey: int
    start: tuple[float, float, float]
    goal: Point
    geodesic: float
    start_time: float | None = None


def draw(
    floor: Floor, count: int, seed: int, lengths: tuple[float, float] = LENGTHS, tries: int = TRIES
) -> list[Episode]:
    """Sample `count` episodes on `floor`, each with its own goal."""
    rng = np.random.default_rng(seed)
    return [draw_episodes(floor, 1, rng, lengths, tries)[0] for _ in range(count)]


def generated_suite(footprint: Footprint, count: int | None = None) -> Suite:
    """The benchmark's 16 buildings, from seeds 0 to 15, with 25 episodes each.

    They are stored, not generated again, so that the generator is free to change. A footprint other than the standard
    one gets episodes that are sampled for it.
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


def held_out_suite(scenes: Sequence[Scene], footprint: Footprint, count: int) -> Suite:
    """About `count` episodes in up to eight of a run's own scenes. Training draws others."""
    chosen = np.linspace(0, len(scenes), min(len(scenes), len(_VALIDATION_SEEDS), count), endpoint=False).astype(int)
    for number, seed in zip(chosen.tolist(), _VALIDATION_SEEDS, strict=False):
        yield draw(choose_routes(Floor(scenes[number], footprint)), count // len(chosen), seed, tries=PATIENT_TRIES)


def file_suite(
    paths: Iterable[Path],
    table: Path | None,
    reading: Reading,
    footprint: Footprint,
    count: int | None,
    seed: int,
    on_blocked: Callable[[str], object] | None = None,
    lengths: tuple[float, float] | None = None,
) -> Suite:
    """Yield each scene's episodes: those of `table`, of the table beside the scene, or else sampled on each storey.

    Every scene and row is checked before the first episode is yielded. A row whose start or goal is blocked, or that
    has no route, is an error. If `on_blocked` is given, it is called with the problem instead, and the row is kept with
    an infinite geodesic. If `lengths` is given, tables are ignored and all episodes are sampled with geodesics in that
    range. Notes on the scenes go to stderr.
    """
    sources = find_scenes(paths, reading)
    require(table is None or len(sources) == 1, f"--episodes goes with one scene, not {len(sources)}")
    tables = {source: None if lengths else table or table_beside(source.path) for source in sources}
    recordings = {source: tracks_beside(source.path) for source in sources}
    for file in filter(None, recordings.values()):
        require(
            countOf(recordings.values(), file) == 1, f"{file} lies beside several scenes: name the one that it is of"
        )
    crowds = {source: read_tracks(file) for source, file in recordings.items() if file}
    # `drivable` guarantees only routes of the usual lengths.
    tries = TRIES if lengths else PATIENT_TRIES

    def examine(source: Source, building: Building) -> list[list[_Route]]:
        report_notes(source.name, building.notes, warn)
        if (file := tables[source]) is None:
            floors = drivable(building.storeys, footprint, warn)
            drawn = {k: draw(floor, count or DRAWN_EPISODES, seed, lengths or LENGTHS, tries) for k, floor in floors}
            return [[_Route(k, e.start, e.goal, e.geodesic) for e in episodes] for k, episodes in drawn.items()]
        require(
            countOf(tables.values(), file) == 1, f"{file} lies beside several scenes: name the one that it belongs to"
        )
        routes, faults = _measure(read_tasks(file)[:count], building, footprint)
        if on_blocked is None:
            _refuse(faults)
        else:
            for fault in faults:
                on_blocked(fault)
        return [routes]

    surveyed = dict(zip(sources, survey(sources, examine), strict=True))
    for source, tracks in crowds.items():
        _check_tracks(recordings[source], tracks, [route for routes in surveyed[source] for route in routes])
    for source, groups in surveyed.items():
        storeys = prepared(source).storeys
        for routes in groups:
            floors = {
                k: Floor(replace(storeys[k], name=source.name) if tables[source] else storeys[k], footprint)
                for k in {route.storey for route in routes}
            }
            rng = np.random.default_rng(seed)
            yield [_episode(floors[route.storey], route, crowds.get(source), rng) for route in routes]


def _episode(floor: Floor, route: _Route, tracks: Tracks | None, rng: np.random.Generator) -> Episode:
    episode = Episode(floor, route.start, route.goal, route.geodesic)
    if tracks is not None and route.start_time is None:
        return among(tracks, episode, rng)
    return replace(episode, tracks=tracks, start_time=route.start_time or 0.0)


def _check_tracks(file: Path | None, tracks: Tracks, routes: list[_Route]) -> None:
    """Tracks that miss the episodes would give the scores of an empty building."""
    require(len({route.storey for route in routes}) == 1, f"{file} does not say which storey it is of: give --floor")
    (first, last), times = tracks.span, [route.start_time for route in routes if route.start_time is not None]
    if outside := [time for time in times if not first - _EARLIEST <= time <= last]:
        raise NavolError(f"{file} runs from {first:.12g} to {last:.12g} s, but a start_time is {outside[0]:.12g}")


def _measure(tasks: list[Task], building: Building, footprint: Footprint) -> tuple[list[_Route], list[str]]:
    """Return a route with its geodesic for each task, and a message for each task that cannot be driven."""
    heights = np.array([storey.floor_z for storey in building.storeys])
    by_goal: dict[tuple[int, Point], list[Task]] = defaultdict(list)
    for task in tasks:
        gaps = np.abs(heights - (heights[0] if task.floor_z is None else task.floor_z))
        require(
            gaps.min() <= SAME_STOREY,
            f"{task.source}: there is no floor at a height of {task.floor_z} m, only at "
            f"{', '.join(f'{z:z.2f}' for z in heights)}: correct the row, or give --floor",
        )
        by_goal[int(gaps.argmin()), task.goal].append(task)

    floors = {storey: Floor(building.storeys[storey], footprint) for storey in {storey for storey, _ in by_goal}}
    routes, faults = {}, {}
    for (storey, goal), group in by_goal.items():
        floor = floors[storey]
        for task in group:
            for end, point in (("goal", goal), ("start", task.start[:2])):
                if sample(floor.clearance, *point) < footprint.radius:
                    faults[task] = f"the robot does not fit at the {end} ({point[0]:g}, {point[1]:g})"
            routes[task] = _Route(storey, task.start, goal, math.inf, task.start_time)
        free = [task for task in group if task not in faults]
        lengths = geodesics(floor, goal, [task.start[:2] for task in free]).tolist() if free else []
        for task, length in zip(free, lengths, strict=True):
            routes[task] = routes[task]._replace(geodesic=length)
            if math.isinf(length):
                faults[task] = "the robot cannot reach the goal from the start"
    return [routes[task] for task in tasks], [f"{task.source}: {faults[task]}" for task in tasks if task in faults]


def _refuse(faults: list[str]) -> None:
    more = len(faults) - _FAULTS_SHOWN
    listed = "; ".join(faults[:_FAULTS_SHOWN])
    if more > 0:
        listed += f"; and {more:,} more rows"
    require(not faults, f"{listed}. If the table was made for another body, --lengths 3 15 draws episodes for this one")
