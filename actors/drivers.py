"""Drivers turn observations into waypoints. A policy is one, and so are the baselines here."""

from typing import Protocol

import numpy as np

from navol.actors.rollout import Rollout
from navol.arrays import Floats
from navol.types import Horizon, Observation, Plan


class Driver(Protocol):
    def plan(self, observation: Observation) -> Plan:
        """Called once for each step of a fixed number of robots, so it may remember."""


def _only(waypoints: Floats) -> Plan:
    return Plan(waypoints, waypoints[:, None], np.zeros((len(waypoints), 1)))


class ExpertDriver:
    """The planner, which is shown the rollout's true poses and floors."""

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout
        self.planner = rollout.backend.new_planner(rollout.robot.footprint.radius, rollout.horizon, rollout.count)

    def plan(self, observation: Observation) -> Plan:
        for slot in np.flatnonzero(observation.first).tolist():
            episode = self._rollout.episodes[slot]
            self.planner.assign(slot, episode.floor, episode.goal)
        if observation.first.any():
            self.planner.expect(self._rollout.upcoming)
        return _only(self.planner.paths(self._rollout.simulator.poses))


class StraightDriver:
    """Heads for the goal, whatever is in the way."""

    def __init__(self, horizon: Horizon) -> None:
        self._distances = horizon.spacing * np.arange(1, horizon.count + 1)

    def plan(self, observation: Observation) -> Plan:
        remaining = np.linalg.norm(observation.goal, axis=1, keepdims=True)
        shares = (self._distances / remaining.clip(1e-9)).clip(max=1)
        return _only(shares[..., None] * observation.goal[:, None])
