"""Few-step diffusion that predicts the clean sample."""

from collections.abc import Callable

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor


class Diffusion:
    """Trains on just the noise levels that sampling visits. Clean samples lie within [-1, 1]."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._scheduler = DDIMScheduler(steps, beta_schedule="squaredcos_cap_v2", prediction_type="sample")
        self._scheduler.set_timesteps(steps)

    def corrupt(self, clean: Tensor) -> tuple[Tensor, Tensor]:
        """Noisy copies of samples (N, ...), and their random levels (N,)."""
        levels = torch.randint(self._steps, clean.shape[:1], device=clean.device)
        return self._scheduler.add_noise(clean, torch.randn_like(clean), levels), levels

    def sample(self, denoise: Callable[[Tensor, int], Tensor], noise: Tensor) -> Tensor:
        sample = noise
        for level in self._scheduler.timesteps.tolist():
            sample = self._scheduler.step(denoise(sample, level), level, sample).prev_sample
        return sample
