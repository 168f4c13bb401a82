"""Noising and sampling with the stored coefficients of a scheduler."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from navol.policy.noise_schedule import Scheduler, Step


class Diffusion(nn.Module):
    """A model keeps it as its attribute `diffusion`. Its buffers are NaN until a checkpoint has been loaded."""

    timesteps: Tensor
    """(steps,) the noise levels that sampling visits."""
    steps: Tensor
    """(steps, 6) a `Step` for each of them."""
    mixes: Tensor
    """(levels, 2) the factors of the clean sample and of the noise in a noisy sample."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self.register_buffer("timesteps", torch.zeros(scheduler.steps, dtype=torch.int64))
        self.register_buffer("steps", torch.full((scheduler.steps, len(Step._fields)), torch.nan))
        self.register_buffer("mixes", torch.full((scheduler.levels, 2), torch.nan))

    def add_noise(self, clean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Noisy copies of samples (N, ...), the noise in them, and their random noise levels (N,)."""
        levels = torch.randint(len(self.mixes), clean.shape[:1], device=clean.device)
        noise = torch.randn_like(clean)
        signal_factor, noise_factor = self.mixes[levels].T.reshape(2, -1, *[1] * (clean.ndim - 1))
        return signal_factor * clean + noise_factor * noise, noise, levels

    def sample(
        self, predict: Callable[[Tensor, int], Tensor], noises: Tensor | Sequence[Tensor], hint: Tensor | None = None
    ) -> Tensor:
        """Denoise the first of `noises` (N, K, ...). A stochastic scheduler needs one more for each later step.

        `predict` is given the noisy samples and the number of the step. With a `hint` (N, 1, ...), which is a clean
        sample, the first of each K begins its last step from that.
        """
        x, last = noises[0], len(self.steps) - 1
        for number, row in enumerate(self.steps.unbind()):
            if hint is not None and number == last:
                x = torch.cat([self.mixes[0, 0] * hint, x[:, 1:]], dim=1)
            step, y = Step(*row.unbind()), predict(x, number)
            clean = (step.clean_from_x * x + step.clean_from_y * y).clamp(-1, 1)
            if number < last:
                x = step.next_from_clean * clean + step.next_from_x * x + step.next_from_y * y
                if len(noises) > 1:
                    x = x + step.next_from_noise * noises[number + 1]
        return clean
