"""Scoring versions while they are trained."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.rules import Outcome
from navol.evaluation.driving import Drive
from navol.evaluation.evaluation import CONDITIONS, under_conditions
from navol.evaluation.scores import episode_scores
from navol.evaluation.suites import held_out_suite, validation_suite
from navol.policy.checkpoint import Checkpoint
from navol.robot.settings import Robot
from navol.scenes.scene import Scene

SCORES = "success", "clean_success", "spl"
POLICY, COLOUR, MAPPER = "policy", "colour", "mapper"
"""The trials: the policy on its robot, the policy with no depth from the main camera, and the baseline."""
Trials = dict[str, dict[str, list[float]]]
"""By trial and by score, a value for each episode."""
_TURN_SECONDS = 1.0


class Validation:
    """Scores policies on the same episodes every time, which neither training nor the benchmark uses.

    They are in `scenes` under realistic conditions or, without any, in generated buildings under standard ones. It is
    driven a second at a time, so that its caller can tell a slow one from a frozen one, and can give it up.
    """

    def __init__(self, robot: Robot, count: int, backend: Backend, scenes: Sequence[Scene] = ()) -> None:
        suite = held_out_suite(scenes, robot.footprint, count) if scenes else validation_suite(robot.footprint, count)
        self._conditions, rng = CONDITIONS["realistic" if scenes else "standard"], np.random.default_rng(0)
        self._episodes = [e for scene in suite for e in under_conditions(scene, self._conditions, robot, rng)]
        self._backend, self._trials = backend, Trials()
        self._steps: Iterator[None] = iter(())

    def begin(self, policy: Checkpoint, baseline: bool = False) -> None:
        """Take up a policy in place of the last. With `baseline`, `mapper` is scored too."""
        robot, self._trials = policy.description.robot, Trials()
        drivers = {POLICY: (Agent.of(policy), robot)}
        if "perception" in policy.description.optional_parts and robot.has_depth:
            webcam = replace(robot, camera=replace(robot.cameras[0], depth=False))
            drivers[COLOUR] = Agent.of(policy.adapted(webcam)), webcam
        if baseline and (robot.has_depth or robot.lidar):
            drivers[MAPPER] = Agent.named("mapper"), robot
        self._steps = chain.from_iterable(self._drive(name, *driver) for name, driver in drivers.items())

    def advance(self) -> Trials | None:
        """The trials once every episode has ended, and None until then. There are none if the robot fits nowhere."""
        deadline = time.monotonic() + _TURN_SECONDS
        for _ in self._steps if self._episodes else ():
            if time.monotonic() > deadline:
                return None
        return self._trials

    def _drive(self, trial: str, agent: Agent, robot: Robot) -> Iterator[None]:
        outcomes = list[Outcome]()
        for ended in Drive(agent, self._episodes, robot, backend=self._backend, conditions=self._conditions):
            outcomes += ended
            yield
        scored = [
            episode_scores(outcome, robot.max_speed) for outcome in sorted(outcomes, key=lambda outcome: outcome.number)
        ]
        self._trials[trial] = {name: [float(each[name]) for each in scored] for name in SCORES}


def mean_scores(trials: Trials) -> dict[str, float]:
    """Those of the policy and, with the prefix `colour_`, those without depth."""
    prefixes = {POLICY: "", COLOUR: "colour_"}
    return {
        prefix + name: float(np.mean(values))
        for trial, prefix in prefixes.items()
        for name, values in trials.get(trial, {}).items()
    }
