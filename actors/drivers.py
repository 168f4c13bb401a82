"""Drivers turn observations into waypoints. Any of them can drive, label or be scored."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from navol.actors.rollout import Rollout
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.plugins import resolve
from navol.types import ALL_DEPTH, Observation, Plan, Sensors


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

    sensors = ALL_DEPTH

    def __init__(self, rollout: Rollout) -> None:
        super().__init__(rollout)
        self._memory = ObstacleMemory(rollout.robot, rollout.horizon, rollout.count, route=True)

    def plan(self, observation: Observation) -> Plan:
        return Plan.of(self._memory.update(observation)["route"][:, : self.rollout.horizon.count])


class StraightDriver(Driver):
    """Heads for the goal, whatever is in the way."""

    def plan(self, observation: Observation) -> Plan:
        horizon, remaining = self.rollout.horizon, np.linalg.norm(observation.goal, axis=1, keepdims=True)
        shares = (horizon.spacing * np.arange(1, horizon.count + 1) / remaining.clip(1e-9)).clip(max=1)
        return Plan.of(shares[..., None] * observation.goal[:, None])


DRIVERS = {"expert": ExpertDriver, "straight": StraightDriver, "mapper": MapperDriver}


def driver_class(name: str) -> type[Driver]:
    return resolve(name, "driver", DRIVERS, "plan", "sensors")
