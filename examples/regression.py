"""A model of your own: plain regression from the present depth frame to the labeller's waypoints.

navol train --out runs/regression --model examples.regression:Regression --minutes 2
navol evaluate runs/regression --model examples.regression:Regression
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

import navol


@dataclass(frozen=True)
class Settings:
    width: int = 256


class NoMemory:
    def update(self, observation: navol.Observation) -> dict[str, np.ndarray]:
        """What the network reads. Replay stores it beside the labels."""
        nearness = np.exp(-observation.depth) * (observation.depth > 0)
        distance = np.linalg.norm(observation.goal, axis=1, keepdims=True)
        state = np.hstack([observation.goal / (distance + 0.5), observation.velocity])
        return {"inputs": np.hstack([nearness.reshape(len(state), -1), state]).astype(np.float16)}


class Regression(navol.Model):
    Settings = Settings
    sensors = navol.Sensors(width=32, height=8, depth=True)
    labels = ("expert",)

    def __init__(self, settings: Settings, robot: navol.Robot) -> None:
        super().__init__(settings, robot)
        inputs, width, count = self.sensors.width * self.sensors.height + 4, settings.width, self.horizon.count
        layers = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2 * count)
        self.network = nn.Sequential(*layers, nn.Unflatten(1, (count, 2)))

    def new_memory(self, count: int) -> NoMemory:
        return NoMemory()

    def propose(self, features: dict[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor]:
        """One candidate for each robot, whose score does not matter."""
        paths = self.network(features["inputs"])[:, None]
        return paths, torch.zeros_like(paths[:, :, 0, 0])

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The learning rule."""
        return {"regression": nn.functional.l1_loss(self.network(batch["inputs"]), batch["expert"])}
