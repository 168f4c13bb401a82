import pytest
import torch
from diffusers import DDIMScheduler

from navol.policy.diffusion import Diffusion


@pytest.mark.parametrize("steps", [1, 4, 10])
def test_noising_and_sampling_equal_those_of_diffusers(steps):
    scheduler = DDIMScheduler(steps, beta_schedule="squaredcos_cap_v2", prediction_type="sample")
    scheduler.set_timesteps(steps)
    start = expected = torch.randn(64, 3, 5, generator=torch.Generator().manual_seed(0))

    def denoise(noisy, level):
        return 1.2 * (noisy + level).sin()

    for level in scheduler.timesteps.tolist():
        expected = scheduler.step(denoise(expected, level), level, expected).prev_sample
    assert torch.equal(Diffusion(steps).sample(denoise, start), expected)

    torch.manual_seed(0)
    noisy, levels = Diffusion(steps).corrupt(start)
    torch.manual_seed(0)
    assert torch.equal(levels, torch.randint(steps, (64,)))
    assert torch.equal(noisy, scheduler.add_noise(start, torch.randn_like(start), levels))
