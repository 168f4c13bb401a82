"""Drivers turn observations into waypoints. A policy is one, and so are the baselines here."""

from typing import Protocol

import numpy as np

from navol.actors.rollout import Rollout
from navol.arrays import Floats
from navol.policy.obstacle_memory import ObstacleMemory
from navol.types import Horizon, Observation, Plan, Sensors


class Driver(Protocol):
    def plan(self, observation: Observation) -> Plan:
        """Called once for each step of a fixed number of robots, so it may remember."""


def _only(waypoints: Floats) -> Plan:
    return Plan(waypoints, waypoints[:, None], np.zeros((len(waypoints), 1)))


class ExpertDriver:
    """The planner, which is shown the rollout's true poses and floors."""

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout
        self.planner = rollout.backend.new_planner(rollout.robot.footprint, rollout.horizon, rollout.count)

    def plan(self, observation: Observation) -> Plan:
        for slot in np.flatnonzero(observation.first).tolist():
            episode = self._rollout.episodes[slot]
            self.planner.assign(slot, episode.floor, episode.goal)
        if observation.first.any():
            self.planner.expect(self._rollout.upcoming)
        return _only(self.planner.paths(self._rollout.simulator.poses))


class MapperDriver:
    """The classical answer: map what the sensors show, take the unknown to be free, and plan again as the map grows."""

    sensors = Sensors(80, 32, depth=True, more_cameras=True, lidar=True)

    def __init__(self, rollout: Rollout) -> None:
        self._memory, self._count = (
            ObstacleMemory(rollout.robot, rollout.horizon, rollout.count, True),
            rollout.horizon.count,
        )

    def plan(self, observation: Observation) -> Plan:
        return _only(self._memory.update(observation)["route"][:, : self._count].astype(np.float64))


class StraightDriver:
    """Heads for the goal, whatever is in the way."""

    def __init__(self, horizon: Horizon) -> None:
        self._distances = horizon.spacing * np.arange(1, horizon.count + 1)

    def plan(self, observation: Observation) -> Plan:
        remaining = np.linalg.norm(observation.goal, axis=1, keepdims=True)
        shares = (self._distances / remaining.clip(1e-9)).clip(max=1)
        return _only(shares[..., None] * observation.goal[:, None])
