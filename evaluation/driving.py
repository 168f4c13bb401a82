"""Driving an agent through episodes."""

from collections.abc import Iterator, Sequence
from itertools import chain

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.conditions import EXACT, Conditions
from navol.actors.rollout import Rollout
from navol.actors.rules import Outcome, Rules
from navol.evaluation.trace import Recorder
from navol.planner.episodes import Episode
from navol.robot.settings import Robot


class Drive:
    """Iterating drives one step at a time, and yields the outcomes of the episodes that ended in that step."""

    def __init__(
        self,
        agent: Agent,
        episodes: Sequence[Episode],
        robot: Robot,
        seed: int = 0,
        backend: Backend = Backend(),
        rules: Rules = Rules(),
        conditions: Conditions = EXACT,
        recorder: Recorder | None = None,
    ) -> None:
        count = min(len(episodes), agent.batch)
        self._rollout = Rollout(
            iter(episodes), robot, agent.sensors, agent.horizon, count, backend, rules, conditions, seed
        )
        self._driver, self._recorder = agent.new_driver(self._rollout), recorder

    def __iter__(self) -> Iterator[list[Outcome]]:
        rollout, driver, recorder = self._rollout, self._driver, self._recorder
        while rollout.active.any():
            observation = rollout.observe()
            yield rollout.advance(recorder.plan(rollout, driver, observation) if recorder else driver.plan(observation))

    def outcomes(self) -> list[Outcome]:
        """Drive to the end. Returns the outcome of each episode, in their order."""
        return sorted(chain.from_iterable(self), key=lambda outcome: outcome.number)
