"""`compact`: a small diffusion policy and critic over a memory of obstacles. It learns in minutes on one core."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad, smooth_l1_loss

from navol.errors import require, require_within
from navol.mapping.obstacle_memory import FAR_ROUTE_POINTS, ObstacleMemory
from navol.mapping.obstacle_points import SCAN_BINS, SCAN_RANGE
from navol.mapping.views import thinned
from navol.policy.diffusion import Diffusion
from navol.policy.model import Model, Tensors
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors

_GOAL_RANGE = 20.0
"""Metres beyond which all goals in one direction look alike."""
_COLOUR_FEATURES = 128


@dataclass(frozen=True)
class CompactSettings:
    depth_size: tuple[int, int] = (80, 32)
    """Width and height of the simulated frames."""
    depth: bool = True
    """Whether it reads the robot's depth cameras, all of them."""
    lidar: bool = True
    """Whether it reads the robot's lidar, if there is one."""
    colour: bool = False
    """Whether it reads the main camera's colour too, at `depth_size`."""
    route: bool = True
    """Whether the memory also offers its best route through what has been seen."""
    width: int = 256
    """Of the encoder, which runs once a decision."""
    blocks: int = 2
    head_width: int = 128
    """Of the denoiser and the critic, which run for each candidate."""
    denoising_steps: int = 4
    candidates: int = 8
    regret_weight: float = 1.0
    """What lost progress counts for against safety, in ranking."""
    route_weight: float = 1.5
    """Score lost for each metre of mean departure from the memory's route."""
    frustration_weight: float = 2.0
    """Added to that for each second by which the robot has fallen behind on that route."""
    persistence: float = 0.7
    """Score lost for each metre of mean departure from the previous plan."""

    def __post_init__(self) -> None:
        require(all(8 <= side <= 2048 for side in self.depth_size), "depth_size must be two numbers from 8 to 2048")
        sizes = {"width": 4096, "head_width": 4096, "blocks": 32, "denoising_steps": 100, "candidates": 256}
        weights = ("regret_weight", "route_weight", "frustration_weight", "persistence")
        require_within(self, {name: (1, most) for name, most in sizes.items()} | dict.fromkeys(weights, (0, 1000)))


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class _Head(nn.Module):
    """Maps K inputs (N, K, inputs) that share one context (N, width)."""

    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.layers = nn.Sequential(*(_Block(width) for _ in range(blocks)), nn.Linear(width, outputs))

    def forward(self, inputs: Tensor, context: Tensor) -> Tensor:
        return self.layers((self.embed(inputs) + context).flatten(0, 1)).unflatten(0, inputs.shape[:2])


def _eye() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d((4, 10)), nn.Flatten(), nn.Linear(32 * 4 * 10, _COLOUR_FEATURES))


class Compact(Model):
    Settings = CompactSettings
    settings: CompactSettings
    horizon = Horizon(count=12, spacing=0.2)
    labels = ("expert", "paths", "safety", "regret", "remaining")
    bearings: Tensor
    outline: Tensor

    def __init__(self, settings: CompactSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        self.sensors = Sensors(*settings.depth_size, settings.depth, settings.colour, settings.depth, settings.lidar)
        require(
            settings.depth or settings.colour or (settings.lidar and robot.lidar),
            "compact needs depth, colour or a lidar",
        )
        self.persistence = settings.persistence
        count, width, head = self.horizon.count, settings.width, settings.head_width
        inputs = 2 * SCAN_BINS + 9 + settings.route * (2 * count + 2 * FAR_ROUTE_POINTS + 2)
        if settings.colour:
            self.eye, inputs = _eye(), inputs + _COLOUR_FEATURES
        blocks = (_Block(width) for _ in range(settings.blocks))
        self.encoder = nn.Sequential(nn.Linear(inputs, width), *blocks, nn.LayerNorm(width), nn.Linear(width, 2 * head))
        self.levels = nn.Parameter(torch.zeros(settings.denoising_steps, head))
        self.denoiser = _Head(2 * count, head, 2, 2 * count)
        self.critic = _Head((3 + settings.route) * count, head, 1, 2)
        self.odometer = nn.Linear(head, 1)
        self.diffusion = Diffusion(settings.denoising_steps)
        angles = (torch.arange(SCAN_BINS) + 0.5) * math.tau / SCAN_BINS - math.pi
        self.register_buffer("bearings", torch.stack([angles.cos(), angles.sin()], 1), persistent=False)
        half_sides = torch.tensor([robot.footprint.half_length, robot.footprint.half_width])
        outline = (half_sides / self.bearings.abs()).amin(1) if robot.footprint.length else half_sides[0]
        self.register_buffer("outline", outline, persistent=False)

    @staticmethod
    def training_defaults(settings: CompactSettings) -> dict[str, Any]:
        """With no route of its own, it is misled by an expert that knows the dead ends. See docs/ablations.md."""
        return {} if settings.route else {"teaching": {"labeller": "mapper"}}

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        return thinned(width, height, self.sensors)

    def new_memory(self, count: int) -> ObstacleMemory:
        colour_size = self.settings.depth_size if self.settings.colour else None
        return ObstacleMemory(self.robot, self.horizon, count, self.settings.route, colour_size)

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.randn(count, self.settings.candidates, 2 * self.horizon.count, generator=generator)

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        settings, (to_denoise, to_judge) = self.settings, self._encode(features)
        route = features["route"][:, None, : self.horizon.count] if settings.route else None
        # The expert knows every dead end and never looks into one. A pupil that does likewise may dither for good
        # before a way that it has not ruled out. So one candidate is denoised from the route, and the longer the robot
        # gets nowhere, the more nearness to the route counts.
        actions = self.diffusion.sample(
            lambda noisy, level: self.denoiser(noisy, to_denoise + self.levels[level]),
            noise,
            hint=None if route is None else self._to_actions(route),
        )
        paths, straying = self._to_paths(actions), torch.zeros((), device=self.device)
        if route is not None:
            weights = settings.route_weight + settings.frustration_weight * features["frustration"][:, None]
            straying = weights * features["odometry"] * (paths - route).norm(dim=3).mean(2)
        safety, regret = self._judge(paths, features, to_judge)
        return paths, safety - settings.regret_weight * regret - straying

    def forward(self, batch: Tensors) -> Tensors:
        batch = _mirror_half(batch)
        to_denoise, to_judge = self._encode(batch)
        clean = self._to_actions(batch["expert"])[:, None]
        noisy, levels = self.diffusion.corrupt(clean)
        denoised = self.denoiser(noisy, to_denoise + self.levels[levels][:, None])
        safety, regret = self._judge(batch["paths"], batch, to_judge)
        detour = batch["remaining"].log1p() - batch["goal"].norm(dim=1).log1p()
        return {
            "diffusion": smooth_l1_loss(denoised, clean, beta=0.1),
            "critic": 0.25 * (mse_loss(safety, batch["safety"]) + mse_loss(regret, batch["regret"])),
            "remaining": 0.05 * smooth_l1_loss(self._guess_detour(to_judge), detour, beta=0.1),
        }

    def estimate_remaining(self, features: Tensors) -> Tensor:
        return (features["goal"].norm(dim=1) + 1) * self._guess_detour(self._encode(features)[1]).exp() - 1

    def _guess_detour(self, context: Tensor) -> Tensor:
        """The logarithm of how much longer the route is than the straight line."""
        return self.odometer(context[:, 0])[:, 0]

    def _encode(self, features: Tensors) -> tuple[Tensor, ...]:
        """The contexts (N, 1, head_width) of the denoiser and of the critic."""
        scan, goal, robot = features["scan"], features["goal"], self.robot
        distance = goal.norm(dim=1, keepdim=True).clamp(min=1e-3)
        capped = distance.clamp(max=_GOAL_RANGE)
        inputs = [
            (self.outline - scan).mul(2).exp(),
            1 - scan / SCAN_RANGE,
            goal / distance,
            goal / distance * capped / 5,
            capped.log1p() - 1.5,
            distance.clamp(max=3) / 3,
            features["velocity"] / scan.new_tensor([robot.max_speed, robot.max_turn_rate]),
            features["odometry"],
        ]
        if self.settings.route:
            near, far = features["route"].split([self.horizon.count, FAR_ROUTE_POINTS], dim=1)
            cost = features["route_cost"][:, None].clamp(max=100)
            inputs += [
                self._to_actions(near),
                far.flatten(1) / 4,
                cost.log1p() - 2,
                (cost - capped).clamp(min=0).log1p(),
            ]
        if self.settings.colour:
            inputs.append(self.eye(features["rgb"].permute(0, 3, 1, 2) / 127.5 - 1))
        return self.encoder(torch.cat(inputs, dim=1))[:, None].chunk(2, dim=2)

    def _judge(self, paths: Tensor, features: Tensors, context: Tensor) -> tuple[Tensor, ...]:
        """Safety and regret (N, K). The critic is told how near each waypoint comes to the scan and to the route."""
        obstacles = features["scan"][..., None] * self.bearings
        waypoints = paths.flatten(1, 2)
        with torch.autocast(paths.device.type, enabled=False):  # In half precision the error would be decimetres.
            squared = torch.baddbmm(obstacles.square().sum(2)[:, None], waypoints, obstacles.mT, alpha=-2).amin(2)
        clearance = (squared + waypoints.square().sum(2)).clamp(min=0).sqrt().view(paths.shape[:3])
        inputs = [self._to_actions(paths), ((clearance - self.robot.footprint.half_width) * 8).tanh()]
        if self.settings.route:
            inputs.append((paths - features["route"][:, None, : self.horizon.count]).norm(dim=3))
        return self.critic(torch.cat(inputs, dim=2), context).unbind(2)

    def _to_actions(self, paths: Tensor) -> Tensor:
        """Paths (..., H, 2) as their steps (..., 2H), of length 1 at top speed."""
        return (paths - pad(paths, (0, 0, 1, -1))).flatten(-2) / self.horizon.spacing

    def _to_paths(self, actions: Tensor) -> Tensor:
        return actions.unflatten(-1, (-1, 2)).cumsum(-2) * self.horizon.spacing


def _mirror_half(batch: Tensors) -> Tensors:
    """Exchange left and right in half of the rows. They are drawn at random, so this doubles the data."""
    half = len(batch["scan"]) // 2
    mirrored = {name: column.clone() for name, column in batch.items()}
    mirrored["scan"][:half] = batch["scan"][:half].flip(1)
    if "rgb" in batch:
        mirrored["rgb"][:half] = batch["rgb"][:half].flip(2)
    for name in {"goal", "velocity", "route", "expert", "paths"} & batch.keys():
        mirrored[name][:half, ..., 1] *= -1
    return mirrored
