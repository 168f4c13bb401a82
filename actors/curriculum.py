"""An endless stream of training episodes."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from weakref import WeakKeyDictionary

import numpy as np

from navol.actors.conditions import EXACT, Conditions
from navol.errors import NavolError
from navol.planner.episodes import PATIENT_TRIES, TRIES, Episode, among, choose_routes, draw_episodes
from navol.planner.walkers import walkers
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import TRAINING_SEEDS, generate
from navol.scenes.generator.decoration import decorated
from navol.scenes.scene import Scene
from navol.scenes.tracks import Tracks
from navol.types import Footprint

_GOALS_PER_PASS = 4
_STARTS_PER_GOAL = 4
_BUILDING_TRIES = 20
_TRIANGLES_PER_EPISODE = 3000
"""Spreads the cost of loading a scene: it is used for at least one episode per this many triangles."""


def training_episodes(
    scenes: Sequence[Scene],
    robot: Robot,
    mounts: MountRange,
    rng: np.random.Generator,
    scenes_at_once: int = 4,
    episodes_per_scene: int = 16,
    conditions: Conditions = EXACT,
    buildings: Sequence[int] = TRAINING_SEEDS,
    decorate: bool = False,
) -> Iterator[Episode]:
    """Yield episodes for ever, shuffled across `scenes_at_once` scenes at a time.

    They are in `scenes` or, if that is empty, in buildings that are generated from the seeds in `buildings`. Only
    a colour camera needs those to be decorated.
    """
    if scenes:
        floors = _given_floors(scenes, robot.footprint, scenes_at_once, episodes_per_scene, rng)
        floors = _varied(floors, conditions, episodes_per_scene, rng)
    else:
        seeds = (buildings[int(rng.integers(len(buildings)))] for _ in count())
        floors = (Floor((decorated if decorate else generate)(seed), robot.footprint) for seed in seeds)
        floors = (conditions.vary(f, rng) if decorate and rng.random() < conditions.share / 2 else f for f in floors)
        floors = (conditions.glaze(f, rng) if conditions.glass and rng.random() < 0.5 else f for f in floors)

    goals = min(math.ceil(episodes_per_scene / _STARTS_PER_GOAL), _GOALS_PER_PASS)
    crowds: WeakKeyDictionary[Floor, Tracks] = WeakKeyDictionary()

    def draw(floor: Floor) -> list[Episode]:
        goal_tries = PATIENT_TRIES if scenes else TRIES
        groups = [draw_episodes(floor, _STARTS_PER_GOAL, rng, tries=goal_tries) for _ in range(goals)]
        episodes = list(chain.from_iterable(groups))
        if not conditions.people:
            return episodes
        if floor not in crowds:
            crowds[floor] = walkers(floor, conditions.people, rng)
        return [among(crowds[floor], episode, rng) for episode in episodes]

    def visit(tries: int = _BUILDING_TRIES) -> list[Episode]:
        floor = next(floors)
        try:
            return draw(floor)
        except NavolError:  # A small building may have no route for a wide robot.
            if not tries:
                raise
            return visit(tries - 1)

    def redraw(last: list[Episode]) -> list[Episode]:
        try:
            return draw(last[0].floor)
        except NavolError:  # Its routes are so few that they are found only by luck.
            return last

    while True:
        visits = [visit() for _ in range(scenes_at_once)]
        for done in range(math.ceil(episodes_per_scene / (goals * _STARTS_PER_GOAL))):
            visits = [redraw(last) for last in visits] if done else visits
            episodes = [episode for drawn in visits for episode in drawn]
            for index in rng.permutation(len(episodes)):
                yield replace(episodes[index], mount=mounts.draw(robot.camera, rng))


def _given_floors(
    scenes: Sequence[Scene], footprint: Footprint, at_once: int, episodes_each: int, rng: np.random.Generator
) -> Iterator[Floor]:
    """Cycle through `at_once` loaded floors. Replace the oldest when the newest one's loading cost is used up.

    Thus memory does not grow with the number of scenes, and an actor does not spend most of its time loading large
    ones.
    """
    order = chain.from_iterable(rng.permutation(len(scenes)).tolist() for _ in count())
    held: deque[Floor] = deque(maxlen=min(at_once, len(scenes)))
    cost_left = 0
    for turn in count():
        if len(held) != held.maxlen or (cost_left <= 0 and len(held) < len(scenes)):
            held.append(floor := choose_routes(Floor(scenes[next(order)], footprint)))
            cost_left = _loading_cost(floor)
        else:
            floor = held[turn % len(held)]
        cost_left -= episodes_each * _TRIANGLES_PER_EPISODE
        yield floor


def _varied(
    floors: Iterator[Floor], conditions: Conditions, episodes_each: int, rng: np.random.Generator
) -> Iterator[Floor]:
    """Yield `floors`, replacing a share of them by a variant with added obstacles and other materials.

    A variant is reused until enough episodes have used up the cost of making it.
    """
    variants: WeakKeyDictionary[Floor, tuple[Floor, int]] = WeakKeyDictionary()
    for floor in floors:
        if rng.random() >= conditions.share:
            yield floor
            continue
        variant, cost_left = variants.pop(floor, (floor, 0))
        if cost_left <= 0:
            variant, cost_left = conditions.vary(floor, rng), 2 * _loading_cost(floor)
        if variant is not floor:
            variants[floor] = variant, cost_left - episodes_each * _TRIANGLES_PER_EPISODE
        yield variant


def _loading_cost(floor: Floor) -> int:
    """Estimate the work of loading a floor, as an equivalent number of triangles."""
    return len(floor.scene.triangles) + floor.clearance.values.size // 16
