"""Scoring versions while they are trained."""

import time

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.rules import Outcome
from navol.evaluation.driving import Drive
from navol.evaluation.scores import summarise
from navol.evaluation.suites import validation_suite
from navol.policy.checkpoint import Checkpoint

_TURN_SECONDS = 1.0


class Validation:
    """Scores a policy on the same episodes every time, in buildings that neither training nor the benchmark uses.

    It is driven a second at a time, so that its caller can tell a slow one from a frozen one, and can give it up.
    """

    def __init__(self, policy: Checkpoint, count: int, backend: Backend) -> None:
        self._robot, self._outcomes = policy.description.robot, list[Outcome]()
        episodes = [episode for scene in validation_suite(self._robot.footprint, count) for episode in scene]
        self._steps = Drive(Agent.of(policy), episodes, self._robot, backend=backend) if episodes else ()

    def advance(self) -> dict[str, float] | None:
        """The scores once every episode has ended, and None until then. There are none if the robot fits nowhere."""
        deadline = time.monotonic() + _TURN_SECONDS
        for ended in self._steps:
            self._outcomes += ended
            if time.monotonic() > deadline:
                return None
        if not self._outcomes:
            return {}
        scores = summarise(self._outcomes, self._robot.max_speed)
        return {name: scores[name] for name in ("success", "clean_success", "spl")}
