"""Drivers turn observations into waypoints. Any of them can drive, label or be scored."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from navol.actors.rollout import Rollout
from navol.arrays import Floats
from navol.policy.checkpoint import Checkpoint
from navol.policy.engine import EngineName
from navol.robot.paths import resampled
from navol.runtime.driver import PolicyDriver
from navol.runtime.engines import load_engine
from navol.runtime.mapper import Mapper
from navol.types import Observation, Plan, Sensors


class Driver(ABC):
    """It is handed the rollout, with the true poses and floors. Whether it looks at those is up to it."""

    sensors: ClassVar[Sensors] = Sensors()
    """The frames that it reads."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout

    @abstractmethod
    def plan(self, observation: Observation) -> Plan:
        """Waypoints in the shape of `rollout.horizon`. It is called once for each step, so it may remember."""


class ExpertDriver(Driver):
    """The planner, on the true floors."""

    def __init__(self, rollout: Rollout) -> None:
        super().__init__(rollout)
        self.planner = rollout.backend.new_planner(rollout.robot.footprint, rollout.horizon, rollout.count)

    def plan(self, observation: Observation) -> Plan:
        for slot in np.flatnonzero(observation.first).tolist():
            episode = self.rollout.episodes[slot]
            self.planner.assign(slot, episode.floor, episode.goal)
        if observation.first.any():
            self.planner.expect(self.rollout.upcoming)
        return Plan.of(self.planner.paths(self.rollout.simulator.poses))


class MapperDriver(Driver):
    """The classical answer: map what the sensors show, take the unknown to be free, and plan again as the map grows."""

    sensors = Mapper.sensors

    def __init__(self, rollout: Rollout) -> None:
        super().__init__(rollout)
        self._driver = PolicyDriver(Mapper(rollout.robot, rollout.horizon), rollout.count, 0, always_plan=True)

    def plan(self, observation: Observation) -> Plan:
        return self._driver.plan(observation)


class CheckpointDriver(Driver):
    """A trained policy. If the rollout has another horizon, as a pupil's may be, its waypoints are resampled."""

    def __init__(self, rollout: Rollout, policy: Checkpoint, engine: EngineName = "torch") -> None:
        super().__init__(rollout)
        loaded = load_engine(policy, engine, rollout.backend.device)
        self._driver = PolicyDriver(loaded, rollout.count, rollout.seed, always_plan=True)

    def plan(self, observation: Observation) -> Plan:
        plan, own, wanted = self._driver.plan(observation), self._driver.engine.model.horizon, self.rollout.horizon
        if own == wanted:
            return plan
        return replace(Plan.of(resampled(plan.waypoints, own, wanted)), commands=plan.commands, stopped=plan.stopped)

    def estimate_remaining(self) -> Floats | None:
        """The metres (N,) that the network believed were left at its last step, if it predicts them."""
        return self._driver.estimate_remaining()


class StraightDriver(Driver):
    """Heads for the goal, whatever is in the way."""

    def plan(self, observation: Observation) -> Plan:
        horizon, remaining = self.rollout.horizon, np.linalg.norm(observation.goal, axis=1, keepdims=True)
        shares = (horizon.spacing * np.arange(1, horizon.count + 1) / remaining.clip(1e-9)).clip(max=1)
        return Plan.of(shares[..., None] * observation.goal[:, None])


DRIVERS = {"expert": ExpertDriver, "straight": StraightDriver, "mapper": MapperDriver}
