"""The stored coefficients, against the schedulers of diffusers that they were taken from."""

import subprocess
import sys

import diffusers
import pytest
import torch
from navdp_support import small_policy

from navol.policy.checkpoint import pretrained
from navol.policy.compact_preprocessing import CompactPreprocessing, CompactSettings
from navol.policy.diffusion import Diffusion
from navol.policy.navdp.preprocessing import NavdpPreprocessing
from navol.policy.navdp.settings import NavdpSettings
from navol.policy.noise_schedule import PREFIX, coefficients

SCHEDULERS = [CompactPreprocessing.diffusion_scheduler(CompactSettings(denoising_steps=n)) for n in (1, 4, 10, 100)]
SCHEDULERS += [NavdpPreprocessing.diffusion_scheduler(NavdpSettings(denoising_steps=n)) for n in (2, 3, 10)]


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=lambda s: f"{s.kind}-{s.steps}")
def test_noising_and_sampling_equal_those_of_diffusers(scheduler):
    theirs = getattr(diffusers, scheduler.kind)(
        scheduler.levels, beta_schedule="squaredcos_cap_v2", prediction_type=scheduler.prediction_type
    )
    if scheduler.timesteps:
        theirs.set_timesteps(timesteps=scheduler.timesteps)
    else:
        theirs.set_timesteps(scheduler.steps)
    ours = Diffusion(scheduler)
    ours.load_state_dict({name.removeprefix(PREFIX): torch.tensor(a) for name, a in coefficients(scheduler).items()})

    def predict(noisy, step):
        return 1.2 * (0.5 * noisy + step).sin()  # Some of it is clipped.

    generator = torch.Generator().manual_seed(0)
    noises = [torch.randn(64, 3, 5, generator=generator) for _ in range(scheduler.steps)]
    expected = torch.randn(64, 3, 5, generator=generator.manual_seed(0))
    for step, level in enumerate(theirs.timesteps.tolist()):
        expected = theirs.step(predict(expected, step), level, expected, generator=generator).prev_sample
    assert torch.allclose(ours.sample(predict, noises), expected, atol=1e-4)

    noisy, noise, levels = ours.add_noise(expected)
    assert torch.allclose(noisy, theirs.add_noise(expected, noise, levels), atol=1e-6)
    assert len(levels.unique()) >= min(scheduler.levels, 4)


def test_the_shipped_coefficients_are_those_of_diffusers():
    for name, array in coefficients(pretrained().description.scheduler).items():
        assert pretrained().weights[name] == pytest.approx(array, abs=1e-6)


def test_driving_in_torch_does_not_import_diffusers(tmp_path):
    (tmp_path / "navdp").write_bytes(small_policy(denoising_steps=3).to_bytes())
    code = "import navol, sys; [navol.Navigator.load(p, engine='torch') for p in sys.argv[1:]]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, "pretrained", tmp_path / "navdp"], text=True).split()
    assert "navol.policy.diffusion" in loaded and "diffusers" not in loaded
