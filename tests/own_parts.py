"""A user's own driver, labeller and simulator. Tests copy this beside examples/regression.py, outside the package."""

import os
from pathlib import Path

import numpy as np

import navol
from navol.sim.embedded import EmbeddedSimulator

Path(__file__).with_name("imported").touch()


class Creep(navol.Driver):
    """Straight ahead at a quarter of top speed. It reads colour, which the model does not."""

    sensors = navol.Sensors(16, 8, colour=True)

    def plan(self, observation):
        assert observation.rgb is not None and observation.depth is None
        ahead = 0.05 * np.arange(1, self.rollout.horizon.count + 1)[:, None] * [1, 0]
        return navol.Plan.of(np.tile(ahead, (self.rollout.count, 1, 1)))


class Spin(navol.Driver):
    """It sends commands, so its waypoints are not followed."""

    def plan(self, observation):
        count = self.rollout.count
        paths = np.ones((count, 1, self.rollout.horizon.count, 2))
        return navol.Plan.best_of(paths, np.zeros((count, 1)), commands=np.array([[0.0, 1.0]]))


class Misshapen(navol.Driver):
    def plan(self, observation):
        return navol.Plan.of(np.zeros((self.rollout.count, 3, 2)))


class Witness(EmbeddedSimulator):
    """It leaves a file for each process that steps it."""

    def step(self, commands):
        Path(__file__).with_name(f"stepped-{os.getpid()}").touch()
        return super().step(commands)
