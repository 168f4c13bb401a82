"""Driving a policy or a baseline through episodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from navol.actors.backend import Backend
from navol.actors.conditions import EXACT, Conditions
from navol.actors.drivers import Driver, driver_class
from navol.actors.rollout import Rollout
from navol.actors.rules import Outcome, Rules
from navol.evaluation.trace import Recorder
from navol.planner.episodes import Episode
from navol.policy.model import Model
from navol.robot.settings import Robot
from navol.runtime.pipeline import PolicyDriver
from navol.types import Horizon, Sensors


@dataclass(frozen=True)
class Agent:
    """Whatever is to be scored."""

    sensors: Sensors
    horizon: Horizon
    new_driver: Callable[[Rollout], Driver | PolicyDriver]
    batch: int = 25
    """Robots that it drives at once."""

    @staticmethod
    def of(model: Model) -> "Agent":
        def new_driver(rollout: Rollout) -> PolicyDriver:
            return PolicyDriver(model.to(rollout.backend.device), rollout.count, rollout.seed)

        return Agent(model.sensors, model.horizon, new_driver)

    @staticmethod
    def named(driver: str) -> "Agent":
        """A baseline, or package.module:Class."""
        kind = driver_class(driver)
        return Agent(kind.sensors, Horizon(), kind)


def drive(
    agent: Agent,
    episodes: Sequence[Episode],
    robot: Robot,
    seed: int = 0,
    backend: Backend = Backend(),
    rules: Rules = Rules(),
    conditions: Conditions = EXACT,
    recorder: Recorder | None = None,
) -> list[Outcome]:
    """The outcome of each episode, in their order."""
    steps = driving(agent, episodes, robot, seed, backend, rules, conditions, recorder)
    return sorted(chain.from_iterable(steps), key=lambda outcome: outcome.number)


def driving(
    agent: Agent,
    episodes: Sequence[Episode],
    robot: Robot,
    seed: int = 0,
    backend: Backend = Backend(),
    rules: Rules = Rules(),
    conditions: Conditions = EXACT,
    recorder: Recorder | None = None,
) -> Iterator[list[Outcome]]:
    """One step at a time. Yields the outcomes of the episodes that ended in it."""
    count = min(len(episodes), agent.batch)
    rollout = Rollout(iter(episodes), robot, agent.sensors, agent.horizon, count, backend, rules, conditions, seed)
    driver = agent.new_driver(rollout)
    while rollout.active.any():
        observation = rollout.observe()
        plan = recorder.plan(rollout, driver, observation) if recorder else driver.plan(observation)
        yield rollout.advance(plan)
