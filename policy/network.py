"""The part of a model that runs in torch: from preprocessed inputs to candidate paths and their scores."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from navol.arrays import Rows
from navol.policy.preprocessing import Preprocessing
from navol.policy.training_defaults import TrainingDefaults
from navol.robot.settings import Robot

Tensors = dict[str, Tensor]


class Network(Preprocessing, nn.Module):
    """A policy that can drive. Only `propose` must be written here; the other methods have defaults."""

    def __init__(self, settings: Any, robot: Robot) -> None:
        super().__init__(settings, robot)
        for name, array in self.robot_constants().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

    @abstractmethod
    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Candidate paths (N, K, H, 2), and the critic's scores: (N, K), or (N, K, C) with `critic_weights`."""

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        """All the randomness (N, ...) of one decision, so that `propose` is a pure function that can be exported."""
        return torch.zeros(count, 1)

    def perceive(self, inputs: Tensors) -> Tensors:
        """If the model `perceives`: the torch side of `mapping.learned_perception.Perceive`."""
        raise NotImplementedError

    def estimate_remaining(self, features: Tensors) -> Tensor | None:
        """The metres (N,) that the network believes are left to drive, if it predicts them. Reports show them."""
        return None

    def network_inputs(self, rows: Rows) -> Tensors:
        """The memory's rows as the network reads them. Work that is faster on the device can be added here."""
        return self.tensors(rows)

    def initial_state(self, count: int) -> Tensors:
        """The recurrent state of `count` robots before their first step."""
        return {}

    def recurrent_step(self, inputs: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
        """Run the layers that keep a state. Returns the features, for `propose` and for replay, and the next state."""
        return inputs, state

    def initialise(self) -> None:
        """Give a new model the weights that must not start at random. It may download them."""

    def prepare_to_drive(self, collecting: bool) -> None:
        """Called once on the device that it will drive on. It is neither trained nor saved afterwards."""

    def prepare_to_learn(self, mixed_precision: bool) -> None:
        """Called once on the device that it will be trained on."""

    def muon_weights(self) -> list[nn.Parameter]:
        """The matrices that Muon trains. AdamW trains all else."""
        return []

    @staticmethod
    def frozen(settings: Any) -> tuple[str, ...]:
        """Name prefixes of the frozen weights."""
        return ()

    @staticmethod
    def training_defaults(settings: Any) -> TrainingDefaults:
        """The settings of `navol train` that suit this model better than the usual defaults."""
        return TrainingDefaults()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensors(self, rows: Rows) -> Tensors:
        """Copies of the columns on the network's device, with every float in single precision."""
        tensors = {name: torch.tensor(column, device=self.device) for name, column in rows.items()}
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}

    def weights(self, trained_only: bool = False) -> Rows:
        """A copy of the weights as NumPy arrays, which Ray moves many times faster than tensors."""
        left_out = self.frozen(self.settings) if trained_only else ()
        tensors = self.state_dict().items()
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors if not name.startswith(left_out)}

    def load_weights(self, weights: Rows) -> None:
        """Replace the weights that are given, in place, and keep the others."""
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict=False)
