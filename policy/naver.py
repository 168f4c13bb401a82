"""`naver`: the recurrent agent of Bono et al. (2024) and Janny et al. (2025), as the reinforcement-learning baseline.

It reads one scan of ranges at a time, and chooses among the robot's velocity commands. Its parts have the names of
those in sb3-contrib's recurrent policy, which trains them. Driving needs only torch.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from navol.arrays import Floats, Rows, kernel
from navol.errors import NavolError, require, require_within
from navol.mapping.views import depth_views, thinned
from navol.policy.model import Model, Tensors
from navol.robot.camera import pixel_rays
from navol.robot.settings import Robot
from navol.types import Horizon, Observation, Sensors

SCAN_BINS = 180
INPUTS = SCAN_BINS + 8
LAYERS = 2
_SCAN_RANGE = 6.0


@dataclass(frozen=True)
class NaverSettings:
    depth_size: tuple[int, int] = (64, 16)
    """Width and height of the simulated frames that the scan is made of."""
    width: int = 128
    """Of the features and the recurrent state."""

    def __post_init__(self) -> None:
        require(all(8 <= side <= 2048 for side in self.depth_size), "depth_size must be two numbers from 8 to 2048")
        require_within(self, {"width": (8, 4096)})


class Encoder(nn.Module):
    """From `Naver.inputs` to features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features_dim = width
        first = nn.Conv1d(1, 16, 6, stride=4, padding=1, padding_mode="circular")
        self.scan = nn.Sequential(first, nn.ReLU(), nn.Conv1d(16, 16, 3, stride=3), nn.ReLU(), nn.Flatten())
        self.rest = nn.Sequential(nn.Linear(INPUTS - SCAN_BINS, 64), nn.ReLU())
        self.mix = nn.Sequential(nn.Linear(16 * SCAN_BINS // 12 + 64, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.mix(torch.cat([self.scan(inputs[:, None, :SCAN_BINS]), self.rest(inputs[:, SCAN_BINS:])], dim=1))


class Naver(Model):
    Settings = NaverSettings
    settings: NaverSettings
    horizon = Horizon(count=6, spacing=0.2)
    commands: Floats
    arcs: Tensor

    def __init__(self, settings: NaverSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        require(robot.command_levels, "naver needs a robot with command_levels, such as `around`")
        self.sensors = Sensors(*settings.depth_size, depth=True, more_cameras=True, lidar=True)
        self.commands, width = robot.commands, settings.width
        self.features_extractor = Encoder(width)
        self.lstm_actor, self.lstm_critic = nn.LSTM(width, width, LAYERS), nn.LSTM(width, width, LAYERS)
        self.action_net, self.value_net = nn.Linear(width, len(self.commands)), nn.Linear(width, 1)
        # Where each command would lead if it were held. They are drawn in reports, and not followed.
        seconds = np.arange(1, self.horizon.count + 1) * self.horizon.spacing / robot.max_speed
        speeds, turns = (self.commands[:, axis, None] * seconds for axis in range(2))
        chords = speeds * np.sinc(turns / math.tau) * np.exp(0.5j * turns)
        self.register_buffer("arcs", torch.view_as_real(torch.tensor(chords)).float(), persistent=False)

    @staticmethod
    def training_defaults(settings: NaverSettings) -> dict[str, Any]:
        learner = {"batch_size": 512, "learning_rate": 1e-3, "final_rate": 0.1, "gradient_clip": 0.5}
        return {"reinforcement": True, "in_process": True, "robot": "around", "epochs": 4, "learner": learner}

    def inputs(self, observation: Observation) -> Floats:
        """(N, INPUTS): the nearness of obstacles anticlockwise from astern, the goal, velocity and last command."""
        robot, count = self.robot, len(observation.goal)
        ranges = np.full((count, SCAN_BINS), _SCAN_RANGE)
        for view in depth_views(robot, observation, np.zeros((count, 3))):
            _add_to_scan(ranges, view.eyes, view.depth, view.intrinsics, robot.footprint.step, robot.footprint.height)
        nearness = 3 * np.exp(robot.footprint.half_width - ranges) - 1
        distance = np.linalg.norm(observation.goal, axis=1, keepdims=True).clip(1e-3)
        goal = [observation.goal / distance, np.log1p(distance) - 1.5, distance.clip(max=3) / 3]
        limits = robot.max_speed, robot.max_turn_rate
        return np.hstack([nearness, *goal, observation.velocity / limits, observation.command / limits], dtype="f")

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        return thinned(width, height, self.sensors)

    def new_memory(self, count: int) -> "_Recurrence":
        return _Recurrence(self, count)

    def recur(self, inputs: Tensor, state: Tensor, first: Tensor) -> Tensor:
        """The next state (N, 2, LAYERS, width): the hidden values, then the cells."""
        hidden, cells = (state * ~first[:, None, None, None]).permute(1, 2, 0, 3).contiguous()
        return torch.stack(self.lstm_actor(self.features_extractor(inputs)[None], (hidden, cells))[1]).movedim(2, 0)

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        """Gumbel's, so that the best score is a draw from the policy, as in training."""
        return -torch.empty(count, len(self.commands)).exponential_(generator=generator).log()

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        return self.arcs.expand(noise.shape[0], -1, -1, -1), self.action_net(features["state"][:, 0, -1]) + noise

    def graph_inputs(self, observation: Observation) -> Tensors:
        inputs = super().graph_inputs(observation)
        return inputs | self.tensors({"inputs": self.inputs(observation), "first": observation.first})

    def graph(self, inputs: Tensors) -> Tensors:
        state = self.recur(inputs["inputs"], inputs["state"], inputs["first"])
        return super().graph(inputs | {"state": state}) | {"next_state": state}

    def forward(self, batch: Tensors) -> Tensors:
        raise NavolError("naver learns by reinforcement, and not from labels")


class _Recurrence:
    def __init__(self, model: Naver, count: int) -> None:
        self._model, self._state = model, torch.zeros(count, 2, LAYERS, model.settings.width, device=model.device)

    def update(self, observation: Observation) -> Rows:
        given = self._model.tensors({"inputs": self._model.inputs(observation), "first": observation.first})
        self._state = self._model.recur(given["inputs"], self._state, given["first"])
        return {"state": self._state.cpu().numpy()}


@kernel
def _add_to_scan(ranges: Floats, eyes: Floats, depth: Floats, intrinsics: Floats, step: float, top: float) -> None:
    """Lower `ranges` (N, B) to the nearest thing in each column of the frames that lies between two heights."""
    (count, height, width), bins = depth.shape, ranges.shape[1]
    for n in range(count):
        x, y, level, yaw, pitch = eyes[n]
        forward, left, up = pixel_rays(intrinsics[n], pitch, width, height)
        for column in range(width):
            nearest, where = np.inf, 0
            for row in range(height):
                distance = depth[n, row, column]
                if 0 < distance < nearest and step <= level + distance * up[row] <= top:
                    nearest, where = distance, row
            if nearest < np.inf:
                point = complex(x, y) + nearest * complex(forward[where], left[column]) * np.exp(1j * yaw)
                k = int((np.angle(point) / math.tau + 0.5) * bins) % bins
                ranges[n, k] = min(ranges[n, k], abs(point))
