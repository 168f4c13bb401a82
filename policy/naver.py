"""`naver`: the recurrent agent of Bono et al. (2024) and Janny et al. (2025), as the reinforcement-learning baseline.

It reads one scan of ranges at a time, and chooses among the robot's velocity commands. Its parts have the names of
those in sb3-contrib's recurrent policy, which trains them. Driving needs only torch.
"""

import torch
from torch import Tensor, nn

from navol.policy.naver_preprocessing import INPUTS, SCAN_BINS, NaverPreprocessing, NaverSettings
from navol.policy.network import Network, Tensors
from navol.policy.training_defaults import LearnerDefaults, TrainingDefaults
from navol.robot.settings import Robot

_LAYERS = 2


class _Encoder(nn.Module):
    """From the preprocessed `inputs` (N, INPUTS) to features (N, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features_dim = width
        first = nn.Conv1d(1, 16, 6, stride=4, padding=1, padding_mode="circular")
        self.scan = nn.Sequential(first, nn.ReLU(), nn.Conv1d(16, 16, 3, stride=3), nn.ReLU(), nn.Flatten())
        self.rest = nn.Sequential(nn.Linear(INPUTS - SCAN_BINS, 64), nn.ReLU())
        self.mix = nn.Sequential(nn.Linear(16 * SCAN_BINS // 12 + 64, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.mix(torch.cat([self.scan(inputs[:, None, :SCAN_BINS]), self.rest(inputs[:, SCAN_BINS:])], dim=1))


class Naver(NaverPreprocessing, Network):
    """It has no loss of its own, because PPO trains it."""

    arcs: Tensor

    def __init__(self, settings: NaverSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        width = settings.width
        self.features_extractor = _Encoder(width)
        self.lstm_actor, self.lstm_critic = nn.LSTM(width, width, _LAYERS), nn.LSTM(width, width, _LAYERS)
        self.action_net, self.value_net = nn.Linear(width, len(self.arcs)), nn.Linear(width, 1)

    @staticmethod
    def training_defaults(settings: NaverSettings) -> TrainingDefaults:
        learner = LearnerDefaults(batch_size=512, learning_rate=1e-3, final_rate=0.1, gradient_clip=0.5)
        return TrainingDefaults(reinforcement=True, in_process=True, robot="around", epochs=4, learner=learner)

    def initial_state(self, count: int) -> Tensors:
        """The LSTM's hidden values, and then its cells."""
        return {"state": torch.zeros(count, 2, _LAYERS, self.settings.width, device=self.device)}

    def recurrent_step(self, inputs: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
        hidden, cells = (state["state"] * ~inputs["first"][:, None, None, None]).permute(1, 2, 0, 3).contiguous()
        _, next_state = self.lstm_actor(self.features_extractor(inputs["inputs"])[None], (hidden, cells))
        return {"hidden": next_state[0][-1]}, {"state": torch.stack(next_state).movedim(2, 0)}

    def noise(self, count: int, generator: torch.Generator) -> Tensor:
        """Gumbel noise, so that the command with the best score is a draw from the policy, as in training."""
        return -torch.empty(count, len(self.arcs)).exponential_(generator=generator).log()

    def propose(self, features: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        return self.arcs.expand(noise.shape[0], -1, -1, -1), self.action_net(features["hidden"]) + noise
