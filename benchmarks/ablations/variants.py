"""The ablations that are not settings. They plug in as anyone's classes would."""

import math
from dataclasses import replace

import numpy as np

from navol import Driver, Observation, Plan, Robot, Rollout, Sensors
from navol.actors.drivers import ExpertDriver
from navol.eikonal import downhill, march
from navol.frames import to_robot
from navol.grid import Grid
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.planner.cost_field import Target
from navol.policy.compact import Compact
from navol.sim.embedded import EmbeddedSimulator


class NoisyLabels(ExpertDriver):
    """Each of the expert's paths is turned about the robot, by a normal angle of 0.3 rad."""

    def __init__(self, rollout: Rollout) -> None:
        super().__init__(rollout)
        self._rng = np.random.default_rng(rollout.seed + 1)

    def plan(self, observation: Observation) -> Plan:
        turned = np.zeros((self.rollout.count, 3))
        turned[:, 2] = self._rng.normal(0, 0.3, self.rollout.count)
        return Plan.of(to_robot(turned, super().plan(observation).waypoints))


class ShortestPaths(Driver):
    """The shortest way that the body fits, at top speed: no clearance, no slowing, and no averaging of directions."""

    def __init__(self, rollout: Rollout) -> None:
        super().__init__(rollout)
        self._fields: dict[int, Grid] = {}

    def plan(self, observation: Observation) -> Plan:
        rollout, poses = self.rollout, self.rollout.simulator.poses
        paths = np.empty((rollout.count, rollout.horizon.count, 2))
        for slot, episode in rollout.episodes.items():
            if observation.first[slot]:
                self._fields[slot] = _solve(Target(episode.floor, episode.goal))
            (x, y, _), field = poses[slot].tolist(), self._fields[slot]
            for waypoint in paths[slot]:
                for _ in range(2):
                    stride = min(rollout.horizon.spacing / 2, math.dist((x, y), episode.goal))
                    dx, dy = downhill(field, x, y)
                    x, y = x + stride * dx, y + stride * dy
                waypoint[:] = x, y
        return Plan.of(to_robot(poses, paths))


def _solve(target: Target) -> Grid:
    """Overlapping is dear and not barred, so that a robot in contact still gets a label."""
    clearance, radius = target.clearance, target.floor.footprint.radius
    slowness = np.select([clearance.values >= radius, clearance.values >= target.solid], [1, 300], np.inf)
    return march(clearance._replace(values=slowness.astype(np.float32)), *target.goal, math.inf, *target.goal)


class Forgetful(Compact):
    """Its memory is wiped every three seconds."""

    def new_memory(self, count: int) -> ObstacleMemory:
        memory, every, ages = super().new_memory(count), round(3 / self.robot.period), np.zeros(count, int)
        remember = memory.update

        def update(observation: Observation) -> dict[str, np.ndarray]:
            ages[:] = (ages + 1) * ~observation.first
            return remember(replace(observation, first=ages % every == 0))

        memory.update = update
        return memory


class TrueDynamics(EmbeddedSimulator):
    """The base has the standard response, whatever the policy and its tracker believe."""

    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        super().__init__(replace(robot, linear=Robot().linear, angular=Robot().angular), sensors, count)
