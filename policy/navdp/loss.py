"""The losses of NavOL: predict the noise in the expert's actions, and the critic's label of a path."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from navol.policy.network import Tensors

if TYPE_CHECKING:
    from navol.policy.navdp.model import Navdp

_CLOSE_GAP = 0.5


def navol_loss(network: "Navdp", batch: Tensors) -> Tensors:
    settings = network.settings
    actions = network.to_actions(torch.cat([batch["expert"][:, None], batch["paths"]], dim=1))
    noisy, noise, levels = network.diffusion.add_noise(actions[:, :1])
    context = network.context(batch["tokens"], network.goal_tokens(batch), levels[:, None])
    # The critic sees one path of each row, so that all four cost no more than the expert's alone.
    rows = torch.arange(len(actions), device=network.device)
    shown = torch.randint_like(rows, actions.shape[1] if settings.critic_paths == "all" else 1)
    values = network.judge(actions[rows, shown, None], context)[:, 0]
    return {
        "diffusion": mse_loss(network.predict_noise(noisy, context), noise),
        "critic": settings.critic_weight * mse_loss(values, critic_label(batch["gaps"][rows, shown])),
    }


def critic_label(gaps: Tensor) -> Tensor:
    """A path's label from the gaps (..., H) along it: lower for each waypoint near an obstacle, higher if it clears."""
    return 0.1 * (gaps[..., -1] - gaps[..., 0]) - (gaps < _CLOSE_GAP).float().mean(-1)
