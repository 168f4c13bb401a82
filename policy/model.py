"""The interface of a model. Nothing outside a model branches on which one it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from navol.arrays import Array, Floats, Rows
from navol.errors import require
from navol.mapping.views import rescaled, resized
from navol.robot.settings import Robot
from navol.types import GoalKind, Horizon, Observation, Plan, Sensors

Tensors = dict[str, Tensor]


class Memory(Protocol):
    """What N robots keep between decisions."""

    def update(self, observation: Observation) -> Rows:
        """Take in a step. Returns all that the network reads."""


@dataclass(frozen=True)
class NoSettings:
    pass


class Model(nn.Module, ABC):
    Settings: ClassVar[type] = NoSettings
    """A frozen dataclass, saved in every checkpoint."""
    sensors: Sensors
    horizon: Horizon = Horizon()
    commands: Floats | None = None
    """(K, 2) if each candidate stands for a velocity command, which is then sent as it is."""
    persistence: float = 0.0
    """Score that a candidate loses for each metre by which it departs, on average, from the previous plan."""
    goal_kinds: tuple[GoalKind, ...] = ("point",)
    labels: tuple[str, ...] = ("expert", "paths", "safety", "regret")
    """Those of the planner's labels that `forward` reads, and that replay therefore stores."""

    def __init__(self, settings: Any, robot: Robot) -> None:
        super().__init__()
        self.settings, self.robot = settings, robot

    @staticmethod
    def frozen(settings: Any) -> tuple[str, ...]:
        """How the names begin of the weights that training leaves alone."""
        return ()

    @staticmethod
    def training_defaults(settings: Any) -> dict[str, Any]:
        """The settings of `navol train` that suit this model better than the usual ones, laid out as in a file."""
        return {}

    def initialise(self) -> None:
        """Give a new model the weights that must not start at random. It may download them."""

    def prepare_to_drive(self, collecting: bool) -> None:
        """Called on the device that it will drive on. It is neither trained nor saved afterwards."""

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """That to which a real camera's frames are brought before the memory gets them."""
        return self.sensors.width, self.sensors.height

    def fit_frames(self, frames: Array) -> Array:
        return resized(frames, *self.frame_size(frames.shape[2], frames.shape[1]))

    def fit(self, observation: Observation) -> Observation:
        """With just the frames that it reads, at their `frame_size`."""
        seen = observation.of(self.sensors)
        if seen.depth is not None and (depth := self.fit_frames(seen.depth)) is not seen.depth:
            seen = replace(seen, depth=depth, intrinsics=rescaled(seen.intrinsics, seen.depth, depth))
        rgb = None if seen.rgb is None else self.fit_frames(seen.rgb)
        return replace(seen, rgb=rgb, more_depth=tuple(map(self.fit_frames, seen.more_depth)))

    @abstractmethod
    def new_memory(self, count: int) -> Memory: ...

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        """All the randomness (N, ...) of one decision, so that `propose` is a plain function that can be exported."""
        return torch.zeros(count, 1)

    @abstractmethod
    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Candidate paths (N, K, H, 2) and the critic's scores (N, K) of them."""

    @abstractmethod
    def forward(self, batch: Tensors) -> Tensors:
        """Named losses, to be summed.

        A batch holds the stored features and the `labels`, out of: the `expert` path (N, H, 2); other `paths`
        (N, P, H, 2); their `safety` and `regret` (N, P), the progress that they lose against the expert's; and the
        `gaps` (N, 1 + P, H) between body and obstacles along the expert's path and then the others; and the metres
        `remaining` (N,) of the expert's route.
        """

    def estimate_remaining(self, features: Tensors) -> Tensor | None:
        """Metres (N,) that it believes are left to drive, if it has such a belief. Reports show it."""
        return None

    def to_store(self, features: Rows) -> Rows:
        """The features as replay keeps them."""
        return features

    def cautious(self, plan: Plan, goal_kind: GoalKind, stop_threshold: float) -> Plan:
        """The plan after the model's own rules for not following a path that scores under a threshold, if any."""
        return plan

    def graph_inputs(self, observation: Observation) -> Tensors:
        """Those of `graph` at the start of an episode."""
        count = len(observation.first)
        features = self.new_memory(count).update(observation)
        return self.tensors(features) | {"noise": self.noise(count, torch.Generator())}

    def graph(self, inputs: Tensors) -> Tensors:
        """All of the network, as one function for export. A model whose memory runs layers adds those."""
        return dict(zip(("candidates", "scores"), self.propose(inputs, inputs["noise"]), strict=True))

    def example(self) -> Observation:
        """One robot at rest, with all the sensors that this model reads."""
        robot, height, width = self.robot, self.sensors.height, self.sensors.width
        depth, zeros = np.full((1, height, width), 2, np.float32), np.zeros((1, 2))
        return Observation(
            depth=depth,
            rgb=np.zeros((1, height, width, 3), np.uint8),
            intrinsics=robot.camera.intrinsics(width, height)[None],
            mount=np.array([robot.camera.mount]),
            goal=np.array([[3.0, 1.0]]),
            pose=np.zeros((1, 3)),
            velocity=zeros,
            command=zeros,
            first=np.ones(1, bool),
            odometry=np.ones(1, bool),
            more_depth=(depth,) * len(robot.more_cameras),
            ranges=np.full((1, robot.lidar.beams), 2.0) if robot.lidar else None,
        ).of(self.sensors)

    def check_goal_kind(self, kind: GoalKind) -> None:
        require(
            kind in self.goal_kinds,
            f"this {self.name} policy takes no goal of the kind {kind!r}, only {', '.join(map(repr, self.goal_kinds))}",
        )

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensors(self, rows: Rows) -> Tensors:
        """Columns on the model's device, with every float in single precision."""
        tensors = {name: torch.tensor(column, device=self.device) for name, column in rows.items()}
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}

    def weights(self, trained_only: bool = False) -> Rows:
        """A copy of the weights as NumPy arrays, which Ray moves many times faster than tensors."""
        left_out = self.frozen(self.settings) if trained_only else ()
        tensors = self.state_dict().items()
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors if not name.startswith(left_out)}

    def load_weights(self, weights: Rows) -> None:
        """Replace the weights that are given, in place."""
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict=False)
