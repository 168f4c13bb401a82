"""The losses of `compact`: denoise the expert's path, judge other paths, and predict the distance that is left."""

from typing import TYPE_CHECKING

from torch.nn.functional import mse_loss, smooth_l1_loss

from navol.policy.network import Tensors

if TYPE_CHECKING:
    from navol.policy.compact import Compact


def compact_loss(network: "Compact", batch: Tensors) -> Tensors:
    batch = _mirror_half(batch) if network.symmetric else batch
    denoiser_context, critic_context = network.encode(batch)
    clean = network.to_actions(batch["expert"])[:, None]
    noisy, _, levels = network.diffusion.add_noise(clean)
    denoised = network.denoiser(noisy, denoiser_context + network.levels[levels][:, None])
    safety, regret = network.judge(batch["paths"], batch, critic_context).unbind(2)
    detour = batch["remaining"].log1p() - batch["goal"].norm(dim=1).log1p()
    return {
        "diffusion": smooth_l1_loss(denoised, clean, beta=0.1),
        "critic": 0.25 * (mse_loss(safety, batch["safety"]) + mse_loss(regret, batch["regret"])),
        "remaining": 0.05 * smooth_l1_loss(network.predict_detour(critic_context), detour, beta=0.1),
    }


def _mirror_half(batch: Tensors) -> Tensors:
    """Exchange left and right in half of the rows. Rows are drawn at random, so this doubles the data."""
    half = len(batch["scan"]) // 2
    mirrored = {name: column.clone() for name, column in batch.items()}
    mirrored["scan"][:half] = batch["scan"][:half].flip(1)
    for name in {"rgb", "map"} & batch.keys():
        mirrored[name][:half] = batch[name][:half].flip(2)
    for name in {"goal", "velocity", "route", "expert", "paths"} & batch.keys():
        mirrored[name][:half, ..., 1] *= -1
    return mirrored
