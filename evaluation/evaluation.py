"""An evaluation in batches, which may run anywhere and in any order and still give the same result."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.conditions import Conditions
from navol.actors.rules import Outcome, Rules
from navol.evaluation.driving import Drive
from navol.evaluation.report.sketch import sketch
from navol.evaluation.suites import Suite
from navol.evaluation.tables import TASK
from navol.evaluation.trace import Recorder
from navol.planner.cost_field import geodesics
from navol.planner.episodes import Episode, among
from navol.planner.walkers import walkers
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.floor import Floor

_BATCH_EPISODES = 50
"""Episodes."""


@dataclass(frozen=True)
class EvaluationConditions(Conditions):
    """The conditions of an evaluation. The defaults are `realistic`."""

    share: float = 1.0
    no_odometry: float = 0.0
    glass: float = 0.0
    mounts: MountRange = MountRange()


CONDITIONS = {
    "standard": EvaluationConditions(share=0),
    "realistic": EvaluationConditions(),
    "no-odometry": EvaluationConditions(share=0, no_odometry=1),
    "glass": EvaluationConditions(share=0, glass=3),
}


class EpisodeBatch(NamedTuple):
    scene: int
    """The scene's index in the suite."""
    first: int
    """The number of its first episode within the scene."""
    episodes: list[Episode]


class Result(NamedTuple):
    scene: int
    outcomes: list[Outcome]
    tasks: list[dict[str, float]]
    """The start and the goal of each episode."""
    seconds: float
    decisions: int
    """The number of decisions that `seconds` covers."""
    sketches: list[dict[str, Any]]
    """For the report."""


@dataclass(frozen=True)
class Evaluation:
    agent: Agent
    robot: Robot
    backend: Backend
    rules: Rules
    conditions: EvaluationConditions
    seed: int
    reported: bool

    def run(self, batches: Sequence[EpisodeBatch]) -> list[Result]:
        """Simulate the batches together. Returns a result for each; the first has the timing of all."""
        rng, recorder = np.random.default_rng([self.seed, batches[0].scene, batches[0].first]), Recorder(self.reported)
        conditions = self.conditions.seen_by(self.agent.sensors)
        parts = [under_conditions(batch.episodes, conditions, self.robot, rng) for batch in batches]
        agent, seed = replace(self.agent, batch=self.agent.batch * len(batches)), int(rng.integers(2**62))
        world = self.robot, seed, self.backend, self.rules, self.conditions
        ended, results = (
            iter(Drive(agent, [e for part in parts for e in part], *world, recorder).outcomes()),
            list[Result](),
        )
        for batch, episodes in zip(batches, parts, strict=True):
            outcomes = list(islice(ended, len(episodes)))
            sketches = sketch(episodes, outcomes, recorder, self.robot, batch.first) if self.reported else []
            tasks = [dict(zip(TASK, (*episode.start, *episode.goal), strict=True)) for episode in episodes]
            outcomes = [replace(outcome, number=number) for number, outcome in enumerate(outcomes, batch.first)]
            cost = (0.0, 0) if results else (recorder.seconds, recorder.decisions)
            results.append(Result(batch.scene, outcomes, tasks, *cost, sketches))
        return results


def under_conditions(
    episodes: list[Episode], conditions: EvaluationConditions, robot: Robot, rng: np.random.Generator
) -> list[Episode]:
    """The episodes with the glass and the people of `conditions`, and their share with other mounts and floors."""
    episodes = _on_changed_floors(episodes, conditions, robot, rng)
    if not conditions.people:
        return episodes
    crowds = {floor: walkers(floor, conditions.people, rng) for floor in dict.fromkeys(e.floor for e in episodes)}
    return [among(crowds[episode.floor], episode, rng) for episode in episodes]


def _on_changed_floors(
    episodes: list[Episode], conditions: EvaluationConditions, robot: Robot, rng: np.random.Generator
) -> list[Episode]:
    if conditions.glass:
        floors = _changed_floors(episodes, conditions.glaze, rng)
        episodes = [_moved_to(floors[episode.floor], episode) for episode in episodes]
    if not conditions.share:
        return episodes
    floors, disturbed = _changed_floors(episodes, conditions.vary, rng), []
    for episode in episodes:
        if conditions.share < 1 and rng.random() >= conditions.share:
            disturbed.append(replace(episode, disturbed=False))
            continue
        mount = conditions.mounts.draw(robot.camera, rng)
        disturbed.append(replace(_moved_to(floors[episode.floor], episode), mount=mount, disturbed=True))
    return disturbed


def _changed_floors(
    episodes: list[Episode], change: Callable[..., Floor], rng: np.random.Generator
) -> dict[Floor, Floor]:
    """For each floor of the episodes, one that is changed away from their starts and goals."""
    ends = [point for episode in episodes for point in (episode.start[:2], episode.goal)]
    return {floor: change(floor, rng, ends) for floor in dict.fromkeys(episode.floor for episode in episodes)}


def _moved_to(floor: Floor, episode: Episode) -> Episode:
    """The episode on another floor, with its geodesic measured again."""
    if floor is episode.floor or not math.isfinite(episode.geodesic):
        return replace(episode, floor=floor)
    return replace(episode, floor=floor, geodesic=float(geodesics(floor, episode.goal, [episode.start[:2]])[0]))


def episode_batches(suite: Suite, together: int = 1) -> Iterator[list[EpisodeBatch]]:
    each = (
        EpisodeBatch(scene, first, episodes[first : first + _BATCH_EPISODES])
        for scene, episodes in enumerate(suite)
        for first in range(0, len(episodes), _BATCH_EPISODES)
    )
    while group := list(islice(each, together)):
        yield group
