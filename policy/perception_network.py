"""The perception network: from a `ground_view` to how far the nearest obstacle is in each direction."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from navol.mapping.ground_view import DEPTH_STEPS, DISTANCES, NEARNESS, OUTSIDE, ROWS
from navol.policy.acceleration import cpu_has_bfloat16
from navol.policy.network import Tensors

_LEAST_CONTRAST = 8.0
"""Of 255. A frame with less is not amplified further, since it is mostly noise."""


class PerceptionNetwork(nn.Module):
    """A fine branch finds where things meet the floor, and a coarse one what is floor. Each then collapses its rows."""

    nearness: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        coarse, column = 2 * width, 4 * width
        self.stem = nn.Conv2d(6, width // 2, 4, stride=2, padding=1)
        self.fine = nn.Conv2d(width // 2, width, 3, stride=(2, 1), padding=1)
        self.coarse = nn.Conv2d(width, coarse, 3, stride=2, padding=1)
        self.coarse_block = nn.Conv2d(coarse, coarse, 3, padding=1)
        self.fine_columns = nn.Conv2d(width, column, (ROWS // 4, 1))
        self.coarse_columns = nn.Conv2d(coarse, column, (ROWS // 8, 1))
        self.headroom, self.whole = nn.Linear(1, column), nn.Linear(column, column)
        self.across = nn.ModuleList(nn.Conv2d(column, column, (1, 3), padding=(0, d), dilation=(1, d)) for d in (1, 3))
        self.merge = nn.Conv2d(column, column, (1, 3), padding=(0, 1))
        self.out = nn.Conv2d(column, len(DISTANCES), 1)
        self.register_buffer("nearness", torch.tensor(NEARNESS, dtype=torch.float32)[:, None, None], persistent=False)
        self.bfloat16_on_cpu = False

    def allow_bfloat16(self, allowed: bool) -> None:
        """It doubles the speed on a CPU that has it."""
        self.bfloat16_on_cpu = allowed and cpu_has_bfloat16()

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices that suit Muon."""
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
        return [layer.weight for layer in layers if layer not in (self.headroom, self.out)]  # type: ignore[misc]

    def forward(self, inputs: Tensors) -> Tensor:
        """Logits (N, SECTORS, DISTANCES)."""
        pixels, headroom = self._channels(inputs["view"]), inputs["headroom"].log()
        if not self.bfloat16_on_cpu:
            return self._logits(pixels, headroom).float()
        with torch.autocast("cpu", torch.bfloat16):
            return self._logits(pixels, headroom).float()

    def _channels(self, view: Tensor) -> Tensor:
        """Colour without its exposure, where the frame reaches, where it has depth, and how much nearer than floor."""
        colour, depth = view.float().split([3, 1], dim=3)
        inside = (depth != OUTSIDE).float()
        area = inside.sum((1, 2), keepdim=True) + 1
        colour = (colour - colour.sum((1, 2), keepdim=True) / area) * inside
        contrast = (colour.square().sum((1, 2, 3), keepdim=True) / (3 * area)).sqrt()
        measured = depth.clamp(max=1) * inside
        nearer = (depth / DEPTH_STEPS - self.nearness.clamp(min=0)) * measured
        channels = [colour / (contrast + _LEAST_CONTRAST), 1 - inside, measured, 2 * nearer]
        return torch.cat(channels, dim=3).permute(0, 3, 1, 2)

    def _logits(self, pixels: Tensor, headroom: Tensor) -> Tensor:
        fine = relu(self.fine(relu(self.stem(pixels), True)), True)
        coarse = relu(self.coarse(fine), True)
        columns = self.coarse_columns(coarse + relu(self.coarse_block(coarse), True))
        columns = columns + self.headroom(headroom)[..., None, None]
        columns = columns + self.whole(relu(columns).mean((2, 3)))[..., None, None]
        for layer in self.across:
            columns = columns + layer(relu(columns))
        columns = self.fine_columns(fine) + interpolate(columns, scale_factor=(1.0, 2.0))
        return self.out(relu(columns + self.merge(relu(columns))))[:, :, 0].mT

    def loss(self, batch: Tensors) -> Tensor:
        """The cross-entropy of the label `free`, shared between the two distances around it. Half is mirrored."""
        view, free, half = batch["view"], batch["free"], len(batch["free"]) // 2
        view, free = torch.cat([view[:half].flip(2), view[half:]]), torch.cat([free[:half].flip(1), free[half:]])
        places = (free.clamp(min=DISTANCES[0]) / DISTANCES[0]).log() / math.log(DISTANCES[1] / DISTANCES[0])
        shares = (1 - (places[..., None] - torch.arange(len(DISTANCES), device=free.device)).abs()).clamp(min=0)
        return -(shares * self(batch | {"view": view}).log_softmax(2)).sum(2).mean()
