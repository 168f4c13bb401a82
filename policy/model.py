"""The interface of a model. Nothing outside a model branches on which one it is."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from navol.arrays import Rows
from navol.robot.settings import Robot
from navol.types import Horizon, Observation, Sensors

Tensors = dict[str, Tensor]


class Memory(Protocol):
    """What N robots keep between decisions."""

    def update(self, observation: Observation) -> Rows:
        """Take in a step. Returns all that the network reads, which is also what replay stores."""


class Model(nn.Module, ABC):
    name: ClassVar[str]
    Settings: ClassVar[type]
    """A frozen dataclass, saved in every checkpoint."""
    sensors: Sensors
    horizon: Horizon
    persistence: float = 0.0
    """Score that a candidate loses for each metre by which it departs, on average, from the previous plan."""

    def __init__(self, settings: Any, robot: Robot) -> None:
        super().__init__()
        self.settings, self.robot = settings, robot

    @abstractmethod
    def new_memory(self, count: int) -> Memory: ...

    @abstractmethod
    def propose(self, features: Tensors, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Candidate paths (N, K, H, 2) and the critic's scores (N, K) of them."""

    @abstractmethod
    def forward(self, batch: Tensors) -> Tensors:
        """Named losses, to be summed.

        A batch holds the features, the label `expert` (N, H, 2), and other `paths` (N, P, H, 2) with their `safety`
        and `regret` (N, P): the progress that they lose against the expert's.
        """

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensors(self, rows: Rows) -> Tensors:
        """Columns on the model's device, with every float in single precision."""
        tensors = {name: torch.tensor(column, device=self.device) for name, column in rows.items()}
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}

    def weights(self) -> Rows:
        """A copy of the weights as NumPy arrays, which Ray moves many times faster than tensors."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Rows) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
