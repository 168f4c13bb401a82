"""Driving with a network in torch, on any device."""

import numpy as np
import torch

from navol.arrays import Bools, Floats, Rows
from navol.policy.checkpoint import Checkpoint
from navol.policy.engine import EngineState
from navol.policy.network import Network


class TorchEngine:
    def __init__(self, policy: Checkpoint, device: str = "cpu", collecting: bool = False) -> None:
        """When it is `collecting` rows for training, a model may spend less on each decision."""
        self.model = policy.model().to(device).requires_grad_(False)
        self.model.prepare_to_drive(collecting)

    def load(self, policy: Checkpoint) -> None:
        """Take another version's weights. If they do not fit, nothing changes."""
        policy.check_fits(self.model.state_dict())
        self.model.load_weights(policy.weights)

    def new_state(self, count: int, seed: int) -> EngineState:
        return EngineState(torch.Generator().manual_seed(seed), self.model.initial_state(count))

    @torch.inference_mode()
    def propose(self, inputs: Rows, state: EngineState, wanted: Bools) -> tuple[Floats, Floats]:
        model, device = self.model, self.model.device
        features, state.recurrent = model.recurrent_step(model.network_inputs(inputs), state.recurrent)
        state.last_step = features
        noise = model.noise(len(wanted), state.generator).to(device)
        if device.type != "cpu" or wanted.all():  # On a GPU, a change of shape would cost more than the idle rows do.
            paths, scores = model.propose(features, noise)
            return paths.cpu().numpy(), scores.cpu().numpy()
        slots = np.flatnonzero(wanted)
        paths, scores = model.propose({name: column[slots] for name, column in features.items()}, noise[slots])
        nearest = slots.searchsorted(np.arange(len(wanted))).clip(max=len(slots) - 1)
        return paths.numpy()[nearest], scores.numpy()[nearest]

    @torch.inference_mode()
    def perceive(self, inputs: Rows) -> Rows:
        return {name: found.cpu().numpy() for name, found in self.model.perceive(self.model.tensors(inputs)).items()}

    @torch.inference_mode()
    def estimate_remaining(self, state: EngineState) -> Floats | None:
        estimates = self.model.estimate_remaining(state.last_step) if state.last_step else None
        return None if estimates is None else estimates.float().cpu().numpy()

    def features(self, inputs: Rows, state: EngineState) -> Rows:
        """What `propose` read at the last step. If that is just the `inputs`, they keep their own, smaller types."""
        kind = type(self.model)
        if kind.network_inputs is Network.network_inputs and kind.recurrent_step is Network.recurrent_step:
            return inputs
        return {name: column.cpu().numpy() for name, column in state.last_step.items()}
