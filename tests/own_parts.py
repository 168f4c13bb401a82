"""A user's own driver, labeller and simulator. Tests copy this beside examples/regression.py, outside the package."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

import navol
from navol.sim.embedded import EmbeddedSimulator

Path("imported").touch()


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


@dataclass(frozen=True)
class Tyres:
    grip: float = 1.0
    makers: list[str] = field(default_factory=list)


class Slippery(EmbeddedSimulator):
    """It declares settings of its own, and leaves a file that names what it was given."""

    traits = navol.SimulatorTraits(settings=Tyres, uses_gpu=True)

    def __init__(self, robot, sensors, count, settings, device):
        Path(f"grip-{settings.grip}-on-{device}").touch()
        super().__init__(robot, sensors, count)


class Noisy(navol.Model):
    """It overrides what the first release's `Model` let it, and its memory runs a layer."""

    sensors = navol.Sensors(8, 8, depth=True)
    labels = ("expert",)
    persistence = 100.0

    def __init__(self, settings, robot):
        super().__init__(settings, robot)
        self.eye, self.odometer = torch.nn.Linear(2, 2), torch.nn.Linear(2, 24)

    @staticmethod
    def frozen(settings):
        return ("eye.",)

    @staticmethod
    def training_defaults(settings):
        return {"keep_versions": 2, "learner": {"weight_decay": 0.5}}

    def new_memory(self, count):
        return self

    def update(self, observation):
        return {"seen": self.eye(self.tensors({"goal": observation.goal})["goal"]).numpy()}

    def network_inputs(self, rows):
        return {"halved": self.tensors(rows)["seen"] / 2}

    def noise(self, count, generator):
        return torch.randn(count, 3, 12, 2, generator=generator)

    def propose(self, features, noise):
        return self.odometer(features["halved"]).view(-1, 1, 12, 2) + noise, torch.zeros(noise.shape[:2])

    def forward(self, batch):
        return {"paths": (self.odometer(batch["halved"]) - batch["expert"].flatten(1)).abs().mean()}
