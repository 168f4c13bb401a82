"""The endless supply of training episodes."""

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

_SCENES_AT_ONCE = 4
_GOALS_PER_SCENE = 4
_STARTS_PER_GOAL = 4
_BUILDING_TRIES = 20


def training_episodes(
    scenes: Sequence[Scene], robot: Robot, mounts: MountRange, rng: np.random.Generator
) -> Iterator[Episode]:
    """Episodes in `scenes` or, if there are none, in ever new generated buildings."""

    @lru_cache(2 * _SCENES_AT_ONCE)
    def given_floor(index: int) -> Floor:
        return Floor(scenes[index], robot.footprint)

    def visit(tries: int = _BUILDING_TRIES) -> list[Episode]:
        if scenes:
            floor = given_floor(int(rng.integers(len(scenes))))
        else:
            floor = Floor(generate(int(rng.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop))), robot.footprint)
        try:
            return [e for _ in range(_GOALS_PER_SCENE) for e in draw_episodes(floor, _STARTS_PER_GOAL, rng)]
        except NavolError:  # A small building may have no route for a wide robot.
            if not tries:
                raise
            return visit(tries - 1)

    while True:
        episodes = [episode for _ in range(_SCENES_AT_ONCE) for episode in visit()]
        for index in rng.permutation(len(episodes)):
            yield replace(episodes[index], mount=mounts.draw(robot.camera, rng))
