"""DDPM that predicts the noise, over ten levels."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from navol.policy.diffusion import add_noise, signal_shares
from navol.policy.navdp.settings import NOISE_LEVELS


class NoiseDiffusion(nn.Module):
    """It is handed all its noise at the start, so that a captured graph can repeat it."""

    levels: Tensor
    """(steps,) those that sampling visits."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self._shares = signal_shares(NOISE_LEVELS)
        # The top level has next to no signal, so a guess made there is too wild to take a long step from.
        top = NOISE_LEVELS - 1 - (steps < NOISE_LEVELS)
        levels = np.linspace(top, 0, steps).round().astype(int).tolist()
        self._signals = [*(self._shares.tolist()[level] for level in levels), 1.0]
        self.register_buffer("levels", torch.tensor(levels), persistent=False)

    def corrupt(self, clean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Noisy copies of samples (N, ...), the noise in them, and their random levels (N,)."""
        noise, levels = torch.randn_like(clean), torch.randint(NOISE_LEVELS, clean.shape[:1], device=clean.device)
        return add_noise(clean, noise, self._shares.to(clean.device)[levels]), noise, levels

    def sample(self, predict_noise: Callable[[Tensor, int], Tensor], noises: Tensor) -> Tensor:
        """Denoise the first of `noises` (steps, ...), adding the others on the way. The callback is told the step."""
        sample = noises[0]
        for step in range(len(noises)):
            now, then = self._signals[step : step + 2]
            clean = ((sample - math.sqrt(1 - now) * predict_noise(sample, step)) / math.sqrt(now)).clamp(-1, 1)
            if step + 1 < len(noises):
                beta = 1 - now / then
                mean = (math.sqrt(then) * beta * clean + math.sqrt(1 - beta) * (1 - then) * sample) / (1 - now)
                sample = mean + math.sqrt(beta * (1 - then) / (1 - now)) * noises[step + 1]
        return clean
