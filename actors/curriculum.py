"""The endless supply of training episodes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from navol.errors import NavolError
from navol.planner.episodes import Episode, draw_episodes
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator import TRAINING_SEEDS, generate
from navol.scenes.scene import Scene

_GOALS_PER_PASS = 4
_STARTS_PER_GOAL = 4
_BUILDING_TRIES = 20


def training_episodes(
    scenes: Sequence[Scene],
    robot: Robot,
    mounts: MountRange,
    rng: np.random.Generator,
    scenes_at_once: int = 4,
    episodes_per_scene: int = 16,
) -> Iterator[Episode]:
    """Episodes in `scenes` or, if there are none, in ever new generated buildings, a few scenes at a time."""

    @lru_cache(2 * scenes_at_once)
    def given_floor(index: int) -> Floor:
        return Floor(scenes[index], robot.footprint)

    def draw(floor: Floor) -> list[Episode]:
        return [episode for _ in range(_GOALS_PER_PASS) for episode in draw_episodes(floor, _STARTS_PER_GOAL, rng)]

    def visit(tries: int = _BUILDING_TRIES) -> list[Episode]:
        if scenes:
            floor = given_floor(int(rng.integers(len(scenes))))
        else:
            floor = Floor(generate(int(rng.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop))), robot.footprint)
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
        for done in range(math.ceil(episodes_per_scene / (_GOALS_PER_PASS * _STARTS_PER_GOAL))):
            visits = [redraw(last) for last in visits] if done else visits
            episodes = [episode for drawn in visits for episode in drawn]
            for index in rng.permutation(len(episodes)):
                yield replace(episodes[index], mount=mounts.draw(robot.camera, rng))
