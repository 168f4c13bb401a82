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
from navol.policy.driver import PolicyDriver
from navol.policy.model import Model
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors


@dataclass(frozen=True)
class Entrant:
    """Whatever is to be scored."""

    sensors: Sensors
    horizon: Horizon
    new_driver: Callable[[Rollout], Driver | PolicyDriver]
    batch: int = 25
    """Robots that it drives at once."""

    @staticmethod
    def of(model: Model) -> "Entrant":
        def new_driver(rollout: Rollout) -> PolicyDriver:
            return PolicyDriver(model.to(rollout.backend.device), rollout.count, rollout.seed)

        return Entrant(model.sensors, model.horizon, new_driver)

    @staticmethod
    def named(driver: str) -> "Entrant":
        """A baseline, or package.module:Class."""
        kind = driver_class(driver)
        return Entrant(kind.sensors, Horizon(), kind)


def drive(
    entrant: Entrant,
    episodes: Sequence[Episode],
    robot: Robot,
    seed: int = 0,
    backend: Backend = Backend(),
    rules: Rules = Rules(),
    conditions: Conditions = EXACT,
    recorder: Recorder | None = None,
) -> list[Outcome]:
    """The outcome of each episode, in their order."""
    steps = driving(entrant, episodes, robot, seed, backend, rules, conditions, recorder)
    return sorted(chain.from_iterable(steps), key=lambda outcome: outcome.number)


def driving(
    entrant: Entrant,
    episodes: Sequence[Episode],
    robot: Robot,
    seed: int = 0,
    backend: Backend = Backend(),
    rules: Rules = Rules(),
    conditions: Conditions = EXACT,
    recorder: Recorder | None = None,
) -> Iterator[list[Outcome]]:
    """One step at a time. Yields the outcomes of the episodes that ended in it."""
    count = min(len(episodes), entrant.batch)
    rollout = Rollout(iter(episodes), robot, entrant.sensors, entrant.horizon, count, backend, rules, conditions, seed)
    driver = entrant.new_driver(rollout)
    while rollout.active.any():
        observation = rollout.observe()
        plan = recorder.plan(rollout, driver, observation) if recorder else driver.plan(observation)
        yield rollout.advance(plan)
