"""Few-step diffusion that predicts the clean sample.

The tests hold it equal to the schedulers of `diffusers`, whose import alone would double the start of every command.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor


def signal_shares(levels: int) -> Tensor:
    """The share of a noisy sample's variance that is signal, at each level of Nichol and Dhariwal's cosine schedule."""
    curve = [math.cos((level / levels + 0.008) / 1.008 * math.pi / 2) ** 2 for level in range(levels + 1)]
    betas = [min(1 - after / before, 0.999) for before, after in pairwise(curve)]
    return (1 - torch.tensor(betas, device="cpu")).cumprod(0)


def add_noise(clean: Tensor, noise: Tensor, shares: Tensor) -> Tensor:
    """Samples (N, ...) with that share (N,) of signal left in each."""
    shares = shares.view(-1, *[1] * (clean.ndim - 1))
    return shares**0.5 * clean + (1 - shares) ** 0.5 * noise


class Diffusion:
    """Trains on just the noise levels that DDIM sampling visits. Clean samples lie within [-1, 1]."""

    def __init__(self, steps: int) -> None:
        self._shares = signal_shares(steps)

    def corrupt(self, clean: Tensor) -> tuple[Tensor, Tensor]:
        """Noisy copies of samples (N, ...), and their random levels (N,)."""
        levels = torch.randint(len(self._shares), clean.shape[:1], device=clean.device)
        return add_noise(clean, torch.randn_like(clean), self._shares.to(clean.device)[levels]), levels

    def sample(self, denoise: Callable[[Tensor, int], Tensor], noise: Tensor, hint: Tensor | None = None) -> Tensor:
        """Samples (N, K, D). With a `hint` (N, 1, D), the last step of the first of each K begins from that."""
        sample = noise
        for level in range(len(self._shares) - 1, 0, -1):
            clean, share, next_share = denoise(sample, level), self._shares[level], self._shares[level - 1]
            noise = (sample - share**0.5 * clean) / (1 - share) ** 0.5
            sample = next_share**0.5 * clean.clamp(-1, 1) + (1 - next_share) ** 0.5 * noise
        if hint is not None:
            sample = torch.cat([self._shares[0] ** 0.5 * hint, sample[:, 1:]], dim=1)
        return denoise(sample, 0).clamp(-1, 1)
