"""The coefficients of a diffusion scheduler, taken from `diffusers`.

A checkpoint stores them among its weights, so that driving never imports that library. They are measured by calling the
scheduler, and not derived: each of its steps is linear, but for the clipping of the clean sample.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from navol.arrays import Rows

PREFIX = "diffusion."
"""Name prefix of the coefficients in a checkpoint."""


@dataclass(frozen=True)
class Scheduler:
    """A scheduler of `diffusers`, for clean samples within [-1, 1]."""

    kind: str
    """The name of its class."""
    levels: int
    """Noise levels in training."""
    steps: int
    """Steps in sampling."""
    prediction_type: str
    """What the network predicts: the clean `sample`, or the noise, `epsilon`."""
    timesteps: list[int] = field(default_factory=list)
    """The levels that sampling visits, if they are not the scheduler's own choice."""


class Step(NamedTuple):
    """The coefficients of one sampling step. The noisy sample is `x`, and the network's prediction from it is `y`."""

    clean_from_x: Any
    clean_from_y: Any
    next_from_clean: Any
    """The clean sample is clipped to [-1, 1] first."""
    next_from_x: Any
    next_from_y: Any
    next_from_noise: Any


def coefficients(scheduler: Scheduler) -> Rows:
    """The buffers of `Diffusion`, under their names in a checkpoint."""
    import diffusers
    import torch

    def build(**options: Any) -> Any:
        kind = getattr(diffusers, scheduler.kind)
        options |= {"beta_schedule": "squaredcos_cap_v2", "prediction_type": scheduler.prediction_type}
        built = kind(scheduler.levels, **options)
        if scheduler.timesteps:
            built.set_timesteps(timesteps=scheduler.timesteps)
        else:
            built.set_timesteps(scheduler.steps)
        return built

    def step(built: Any, level: int, x: float, y: float) -> tuple[float, float]:
        """The clean sample and the next one. The noise that is added is `draw`, every time."""
        sample, prediction = torch.tensor([[[x]], [[y]]], dtype=torch.float64)
        result = built.step(prediction, level, sample, generator=torch.Generator().manual_seed(0))
        return float(result.pred_original_sample), float(result.prev_sample)

    # Clipping to 0 removes the clean sample's part in the next one, which shows the other parts alone.
    unclipped, without_clean = build(clip_sample=False), build(clip_sample_range=0.0)
    draw = float(torch.randn(1, generator=torch.Generator().manual_seed(0), dtype=torch.float64))
    timesteps, steps = unclipped.timesteps.tolist(), []
    for level in timesteps:
        noise = step(without_clean, level, 0, 0)[1]
        from_x = step(without_clean, level, 1, 0)[1] - noise
        from_y = step(without_clean, level, 0, 1)[1] - noise
        clean_from_x = step(unclipped, level, 1, 0)[0]
        clean_from_y, whole = step(unclipped, level, 0, 1)
        from_clean = (whole - from_y - noise) / clean_from_y
        steps.append(Step(clean_from_x, clean_from_y, from_clean, from_x, from_y, noise / draw))
    only_signal, only_noise = torch.eye(2).expand(scheduler.levels, 2, 2).unbind(1)
    return {
        f"{PREFIX}timesteps": np.array(timesteps, np.int64),
        f"{PREFIX}steps": np.array(steps, np.float32),
        f"{PREFIX}mixes": unclipped.add_noise(only_signal, only_noise, torch.arange(scheduler.levels)).numpy(),
    }
