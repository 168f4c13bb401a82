"""`compact`: a small diffusion policy and critic over a memory of obstacles. It learns in minutes on one core."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from navol.mapping.cells import SCAN_BINS, SCAN_RANGE
from navol.mapping.route import FAR_ROUTE_POINTS
from navol.policy.compact_loss import compact_loss
from navol.policy.compact_preprocessing import CompactPreprocessing, CompactSettings
from navol.policy.diffusion import Diffusion
from navol.policy.map_encoder import MapEncoder
from navol.policy.model import Model
from navol.policy.network import Tensors
from navol.policy.perception_network import PerceptionNetwork
from navol.policy.training_defaults import (
    LearnerDefaults,
    ReplayDefaults,
    RolloutDefaults,
    TeachingDefaults,
    TrainingDefaults,
    ValidationDefaults,
)
from navol.robot.settings import Robot
from navol.robot.symmetry import is_symmetric

_GOAL_RANGE = 20.0
"""Metres beyond which all goals in one direction look alike."""
_COLOUR_FEATURES = 128


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class _Head(nn.Module):
    """Maps K inputs (N, K, inputs) that share one context (N, 1, width)."""

    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.layers = nn.Sequential(*(_Block(width) for _ in range(blocks)), nn.Linear(width, outputs))

    def forward(self, inputs: Tensor, context: Tensor) -> Tensor:
        return self.layers((self.embed(inputs) + context).flatten(0, 1)).unflatten(0, inputs.shape[:2])


def _rgb_encoder() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d((4, 10)), nn.Flatten(), nn.Linear(32 * 4 * 10, _COLOUR_FEATURES))


class Compact(CompactPreprocessing, Model):
    labels = ("expert", "paths", "safety", "regret", "remaining")
    bearings: Tensor
    """(SCAN_BINS, 2) the unit vector of each bin of the scan."""
    outline: Tensor
    """(SCAN_BINS,) metres from the robot's centre to the edge of its body, along those."""
    half_width: Tensor
    velocity_limits: Tensor

    def __init__(self, settings: CompactSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        self.symmetric = is_symmetric(robot, self.sensors)
        """Whether training may mirror its rows."""
        count, width, head = self.horizon.count, settings.width, settings.head_width
        inputs, critic_inputs = 2 * SCAN_BINS + 9, 3 * count
        if settings.route:
            inputs += 2 * count + 2 * FAR_ROUTE_POINTS + 2
            critic_inputs += count
        if settings.colour:
            inputs += _COLOUR_FEATURES
            self.rgb_encoder = _rgb_encoder()
        blocks = (_Block(width) for _ in range(settings.blocks))
        self.encoder = nn.Sequential(nn.Linear(inputs, width), *blocks, nn.LayerNorm(width), nn.Linear(width, 2 * head))
        self.levels = nn.Parameter(torch.zeros(settings.denoising_steps, head))
        self.denoiser = _Head(2 * count, head, 2, 2 * count)
        self.critic = _Head(critic_inputs, head, 1, 2)
        self.distance_head = nn.Linear(head, 1)
        self.diffusion = Diffusion(self.diffusion_scheduler(settings))
        if settings.local_map:
            self.map_encoder = MapEncoder(width)
        if settings.perception:  # A robot with no camera keeps its weights as they are.
            self.perception = PerceptionNetwork(settings.perception_width).requires_grad_(self.perceives)

    @staticmethod
    def training_defaults(settings: CompactSettings) -> TrainingDefaults:
        """With no route of its own, it is misled by an expert that knows the dead ends. See docs/ablations.md."""
        defaults = TrainingDefaults(teaching=None if settings.route else TeachingDefaults(labeller="mapper"))
        if not settings.perception:
            return defaults
        return replace(
            defaults,
            rollout=RolloutDefaults(policy_share=0.5),
            replay=ReplayDefaults(megabytes=1024, samples_per_insert=12),
            learner=LearnerDefaults(batch_size=288, batches_at_once=2),
            validation=ValidationDefaults(seconds=300),
        )

    def prepare_to_drive(self, collecting: bool) -> None:
        self.prepare_to_learn(mixed_precision=collecting)

    def prepare_to_learn(self, mixed_precision: bool) -> None:
        if self.perceives:
            self.perception.precision.allow_half(mixed_precision and self.device.type == "cpu")

    def muon_weights(self) -> list[nn.Parameter]:
        """Without a local map, Muon would double the time of the policy's update and teach it no more."""
        parts = self.perception.hidden_layers() if self.perceives else []
        if self.settings.local_map:
            parts += [self.encoder, self.denoiser.layers[:-1], self.critic.layers[:-1]]
            parts += [self.map_encoder.layers, self.map_encoder.whole]
        return [weight for part in parts for weight in part.parameters() if weight.ndim > 1]

    def perceive(self, inputs: Tensors) -> Tensors:
        return {"chances": self.perception(inputs)}

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.randn(count, self.settings.candidates, 2 * self.horizon.count, generator=generator)

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        denoiser_context, critic_context = self.encode(features)
        levels = self.levels[self.diffusion.timesteps]
        # The expert knows every dead end and never looks into one. A policy that imitates it may hesitate for ever
        # before a way that it has not ruled out. So one candidate is denoised from the route.
        hint = self.to_actions(features["route"][:, None, : self.horizon.count]) if self.settings.route else None
        actions = self.diffusion.sample(
            lambda noisy, step: self.denoiser(noisy, denoiser_context + levels[step]), [noise], hint
        )
        paths = actions.unflatten(-1, (-1, 2)).cumsum(-2) * self.horizon.spacing
        return paths, self.judge(paths, features, critic_context)

    def forward(self, batch: Tensors) -> Tensors:
        """With frames, each network learns from a third of the rows.

        The policy takes those that were mapped by depth or a lidar first. On colour's thick walls it would learn that
        things are further off than they look.
        """
        if "view" not in batch:
            return compact_loss(self, batch)
        third = math.ceil(len(batch["view"]) / 3)
        chosen = batch["measured"].argsort(descending=True, stable=True)[:third]
        losses = compact_loss(self, {name: column[chosen] for name, column in batch.items() if name != "view"})
        return losses | {"perception": self.perception.loss({name: column[:third] for name, column in batch.items()})}

    def estimate_remaining(self, features: Tensors) -> Tensor:
        return (features["goal"].norm(dim=1) + 1) * self.predict_detour(self.encode(features)[1]).exp() - 1

    def encode(self, features: Tensors) -> tuple[Tensor, ...]:
        """The contexts (N, 1, head_width) of the denoiser and of the critic."""
        scan, goal = features["scan"], features["goal"]
        distance = goal.norm(dim=1, keepdim=True).clamp(min=1e-3)
        capped = distance.clamp(max=_GOAL_RANGE)
        inputs = [
            (self.outline - scan).mul(2).exp(),
            1 - scan / SCAN_RANGE,
            goal / distance,
            goal / distance * capped / 5,
            capped.log1p() - 1.5,
            distance.clamp(max=3) / 3,
            features["velocity"] / self.velocity_limits,
            features["odometry"],
        ]
        if self.settings.route:
            near, far = features["route"].split([self.horizon.count, FAR_ROUTE_POINTS], dim=1)
            cost = features["route_cost"][:, None].clamp(max=100)
            inputs += [
                self.to_actions(near),
                far.flatten(1) / 4,
                cost.log1p() - 2,
                (cost - capped).clamp(min=0).log1p(),
            ]
        if self.settings.colour:
            inputs.append(self.rgb_encoder(features["rgb"].permute(0, 3, 1, 2) / 127.5 - 1))
        embed, *layers = self.encoder
        hidden = embed(torch.cat(inputs, dim=1))
        if self.settings.local_map:
            hidden = hidden + self.map_encoder(features["map"], goal / distance * capped)
        for layer in layers:
            hidden = layer(hidden)
        return hidden[:, None].chunk(2, dim=2)

    def judge(self, paths: Tensor, features: Tensors, context: Tensor) -> Tensor:
        """The predicted safety and regret (N, K, 2) of paths (N, K, H, 2).

        The critic is told how near each waypoint comes to the scan and to the route.
        """
        obstacles = features["scan"][..., None] * self.bearings
        waypoints = paths.flatten(1, 2)
        with torch.autocast(paths.device.type, enabled=False):  # In half precision the error would be decimetres.
            squared = torch.baddbmm(obstacles.square().sum(2)[:, None], waypoints, obstacles.mT, alpha=-2).amin(2)
        clearance = (squared + waypoints.square().sum(2)).clamp(min=0).sqrt().view(paths.shape[:3])
        inputs = [self.to_actions(paths), ((clearance - self.half_width) * 8).tanh()]
        if self.settings.route:
            inputs.append((paths - features["route"][:, None, : self.horizon.count]).norm(dim=3))
        return self.critic(torch.cat(inputs, dim=2), context)

    def predict_detour(self, context: Tensor) -> Tensor:
        """The logarithm (N,) of how many times longer the expert's route is than the straight line."""
        return self.distance_head(context[:, 0])[:, 0]

    def to_actions(self, paths: Tensor) -> Tensor:
        """Paths (..., H, 2) as the steps (..., 2H) between their waypoints. A step at top speed has length 1."""
        return (paths - pad(paths, (0, 0, 1, -1))).flatten(-2) / self.horizon.spacing
