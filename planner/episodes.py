"""Point-goal navigation episodes, and how they are sampled by the benchmark's rules."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from navol.errors import NavolError, require
from navol.planner.cost_field import FINE_STRIDE, Point, distance_field, route_length
from navol.scenes.floor import CELL, Floor
from navol.scenes.library import Library, Storey, survey
from navol.scenes.readers.building import Building
from navol.scenes.readers.source import Source
from navol.scenes.scene import Scene
from navol.scenes.tracks import Tracks
from navol.types import Footprint

LENGTHS = (3.0, 15.0)
"""The shortest and longest geodesic distance from start to goal, in metres."""
LEAST_DETOUR = 1.1
"""The smallest allowed ratio of the geodesic distance to the straight-line distance."""
TRIES = 50
"""How many goals are tried before a floor is considered to have no episode."""
PATIENT_TRIES = 1000
"""How many goals are tried on a floor that is known to have episodes, which may be rare."""
_LEAST_COVERAGE = 0.75
"""The user gets a note if starts and goals cover less than this share of a storey's drivable area."""


@dataclass(frozen=True)
class Episode:
    floor: Floor
    start: tuple[float, float, float]
    goal: Point
    geodesic: float
    """Length of the shortest route, in metres. Infinite for a listed episode that is driven although it has none."""
    mount: tuple[float, float] | None = None
    """The camera's height (metres) and pitch (radians). None means the robot's own mount."""
    disturbed: bool | None = None
    """Whether the rollout's domain randomization applies to this episode. None means that it is drawn at random."""
    tracks: Tracks | None = None
    """The people, if there are any."""
    start_time: float = 0.0
    """Seconds, on the clock of the `tracks`."""


def among(tracks: Tracks, episode: Episode, rng: np.random.Generator) -> Episode:
    """The episode among those people, at a time when they leave it room to start."""
    return replace(episode, tracks=tracks, start_time=tracks.draw_start_time(episode.start, rng))


def draw_episodes(
    floor: Floor, count: int, rng: np.random.Generator, within: tuple[float, float] = LENGTHS, tries: int = TRIES
) -> list[Episode]:
    """Sample from 1 to `count` episodes that share a goal, and therefore a cost field.

    Their geodesic distances are in the range `within`, in metres. Raises NavolError if none of `tries` goals has one.
    """
    grid = floor.clearance
    places = np.flatnonzero(floor.roomy)
    detour = 0.0 if floor.scene.straight_routes else LEAST_DETOUR
    for _ in range(tries):
        goal_i, goal_j = divmod(int(rng.choice(places)), grid.values.shape[1])
        goal = grid.x + goal_i * grid.cell, grid.y + goal_j * grid.cell
        field = distance_field(floor, goal, within[1])
        rows, columns = field.values.shape
        low_i, low_j = round((field.x - grid.x) / grid.cell), round((field.y - grid.y) / grid.cell)
        x, y = field.x + grid.cell * np.arange(rows), field.y + grid.cell * np.arange(columns)
        straight_squared = ((x - goal[0]) ** 2).astype(np.float32)[:, None] + ((y - goal[1]) ** 2).astype(np.float32)
        lengths = field.values
        fit = (lengths >= within[0]) & (lengths <= within[1]) & (lengths**2 >= detour**2 * straight_squared)
        starts = np.flatnonzero(fit & floor.roomy[low_i : low_i + rows, low_j : low_j + columns])
        episodes = []
        for node in rng.choice(starts, min(count, len(starts)), replace=False).tolist():
            start = float(x[node // columns]), float(y[node % columns])
            length = route_length(field, goal, start, FINE_STRIDE)
            if length >= max(within[0], detour * math.dist(start, goal)):
                episodes.append(Episode(floor, (*start, rng.uniform(-math.pi, math.pi)), goal, length))
        if episodes:
            return episodes
    route = f"route of {within[0]:.0f} to {within[1]:.0f} m"
    if floor.scene.straight_routes:
        fault = f"is too small or too full to drive in: found no {route}"
    else:
        fault = f"is too small or too open to drive in: found no {route} that bends round something"
    advice = "if its size is wrong, check --scale or a map's resolution"
    if floor.scene.indoors is not None:
        advice += "; --outdoors allows starts and goals outside the building"
    raise NavolError(f"{floor.scene.name} {fault}; {advice}")


def choose_routes(floor: Floor) -> Floor:
    """Return a user's floor, ready for sampling episodes: by the benchmark's rules or, if no route bends, straight.

    Raises NavolError if the floor has neither kind of route.
    """
    # In a long corridor, only the goals near a corner have a route that bends.
    tries = max(TRIES, round(sum(floor.clearance.values.shape) * CELL / 2))
    try:
        draw_episodes(floor, 1, np.random.default_rng(0), tries=tries)
    except NavolError:
        floor = floor.with_straight_routes()
        draw_episodes(floor, 1, np.random.default_rng(0), tries=PATIENT_TRIES)
    return floor


def episode_notes(floor: Floor) -> list[str]:
    """Return notes for the user about a floor's episodes. Each is a phrase that follows the scene's name."""
    notes = []
    if floor.scene.straight_routes:
        notes.append("has no route that bends, so its episodes are straight, and easier than the benchmark's")
    elif _has_few_goals(floor):
        notes.append("has routes that bend in only a small part of it, so its episodes keep to that part")
    used, room = np.count_nonzero(floor.roomy) * CELL**2, floor.islands()[1].sum() * CELL**2
    if used < _LEAST_COVERAGE * room:
        notes.append(f"has starts and goals in only {used:,.0f} of {room:,.0f} m2: the robot cannot get to the rest")
    return notes


def _has_few_goals(floor: Floor) -> bool:
    """Whether fewer than about one goal in six has an episode."""
    rng, found = np.random.default_rng(0), 0
    for _ in range(16):
        with suppress(NavolError):
            found += len(draw_episodes(floor, 1, rng, tries=1))
        if found == 3:
            return False
    return True


def report_notes(name: str, notes: Iterable[str], report: Callable[[str], object]) -> None:
    for note in notes:
        report(f"Note: {name} {note}")


def drivable(
    storeys: Sequence[Scene], footprint: Footprint, report: Callable[[str], object]
) -> Iterator[tuple[int, Floor]]:
    """Yield the index and the floor of each storey that has episodes.

    The other storeys are passed to `report`. Raises NavolError if no storey has episodes.
    """
    faults = []
    for number, storey in enumerate(storeys):
        try:
            floor = choose_routes(Floor(storey, footprint))
        except NavolError as error:
            faults.append(str(error))
        else:
            report_notes(storey.name, episode_notes(floor), report)
            yield number, floor
    require(len(faults) < len(storeys), "; ".join(faults))
    for fault in faults:
        report(f"Left out: {fault}")


def drivable_library(sources: Sequence[Source], footprint: Footprint, report: Callable[[str], object]) -> Library:
    def storeys(source: Source, building: Building) -> list[Storey]:
        report_notes(source.name, building.notes, report)
        floors = drivable(building.storeys, footprint, report)
        return [Storey(source, number, building.geometry, building.files) for number, _ in floors]

    return Library([storey for building in survey(sources, storeys) for storey in building])
