"""The perception network: from a `ground_view` to how far the nearest obstacle is in each direction."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from navol.mapping.ground_view import DEPTH_STEPS, DISTANCES, NEARNESS, OUTSIDE, ROWS
from navol.policy.acceleration import CpuPrecision
from navol.policy.network import Tensors

_LEAST_CONTRAST = 0.13
"""In the logarithm of brightness. A frame with less is not amplified further, since it is mostly noise."""
_SLIGHT_CHANGE = 8.0
"""Of 255, between two views."""
_BLACK = 12.0
"""Of 255. Brightness is read as its logarithm from about here up, so that an edge looks the same in light and shade."""


class PerceptionNetwork(nn.Module):
    """A fine branch finds where things meet the floor, and a coarse one what is floor. Each then collapses its rows."""

    nearness: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        coarse, column = 2 * width, 4 * width
        self.stem = nn.Conv2d(8, width // 2, 4, stride=2, padding=1)
        self.fine = nn.Conv2d(width // 2, width, 3, stride=(2, 1), padding=1)
        self.coarse = nn.Conv2d(width, coarse, 3, stride=2, padding=1)
        self.blocks = nn.ModuleList(nn.Conv2d(coarse, coarse, 3, padding=(1, d), dilation=(1, d)) for d in (1, 2))
        self.fine_columns = nn.Conv2d(width, column, (ROWS // 4, 1))
        self.coarse_columns = nn.Conv2d(coarse, column, (ROWS // 8, 1))
        self.context, self.whole = nn.Linear(2, column), nn.Linear(column, column)
        self.across = nn.ModuleList(nn.Conv2d(column, column, (1, 3), padding=(0, d), dilation=(1, d)) for d in (1, 3))
        self.merge = nn.Conv2d(column, column, (1, 3), padding=(0, 1))
        self.out = nn.Linear(column, len(DISTANCES))
        self.register_buffer("nearness", torch.tensor(NEARNESS, dtype=torch.float32)[:, None], persistent=False)
        self.precision = CpuPrecision()

    def hidden_layers(self) -> list[nn.Module]:
        return [layer for layer in self.children() if layer not in (self.context, self.out)]

    def forward(self, inputs: Tensors) -> Tensor:
        """The `chances` of `mapping.learned_perception.Perceive`."""
        return self._logits(_planes(inputs["view"]), inputs["context"]).softmax(2).cumsum(2)

    def loss(self, batch: Tensors) -> Tensor:
        """The cross-entropy of the label `free`, which is shared between the two distances around it.

        Half of the rows are mirrored, and half have their colours exchanged.
        """
        planes, free, half = _planes(batch["view"]), batch["free"], len(batch["free"]) // 2
        planes[:, :half], free = planes[:, :half].flip(3), torch.cat([free[:half].flip(1), free[half:]])
        planes[:3, ::2] = planes[:3, ::2].index_select(0, torch.randperm(3, device=free.device))
        places = (free.clamp(min=DISTANCES[0]) / DISTANCES[0]).log() / math.log(DISTANCES[1] / DISTANCES[0])
        shares = (1 - (places[..., None] - torch.arange(len(DISTANCES), device=free.device)).abs()).clamp(min=0)
        return -(shares * self._logits(planes, batch["context"]).log_softmax(2)).sum(2).mean()

    def _logits(self, planes: Tensor, context: Tensor) -> Tensor:
        pixels = self._channels(planes)
        with self.precision.autocast():
            fine = relu(self.fine(relu(self.stem(pixels), True)), True)
            coarse = relu(self.coarse(fine), True)
            for block in self.blocks:
                coarse = coarse + relu(block(coarse), True)
            columns = self.coarse_columns(coarse) + self.context(context)[..., None, None]
            columns = columns + self.whole(relu(_by_sector(columns)).mean(1))[..., None, None]
            for layer in self.across:
                columns = columns + layer(relu(columns))
            columns = self.fine_columns(fine) + interpolate(columns, scale_factor=(1.0, 2.0))
            return self.out(relu(_by_sector(columns + self.merge(relu(columns))))).float()

    def _channels(self, planes: Tensor) -> Tensor:
        """Colour without its exposure, where the frame reaches, how depth differs from floor, and parallax."""
        red, green, blue, depth, earlier = planes.float()
        inside, known = (OUTSIDE - depth).clamp(max=1), earlier.clamp(max=1)
        area = inside.sum((1, 2), keepdim=True) + 1
        colours = [(1 + plane / _BLACK).log() for plane in (red, green, blue)]
        colours = [(plane - plane.sum((1, 2), keepdim=True) / area) * inside for plane in colours]
        contrast = (sum(plane.square().sum((1, 2), keepdim=True) for plane in colours) / (3 * area)) ** 0.5
        measured = depth.clamp(max=1) * inside
        nearer = (depth / DEPTH_STEPS - self.nearness.clamp(min=0)) * measured
        change = ((red + green + blue) / 3 - earlier) * known
        change = 2 * change / (change.abs() + _SLIGHT_CHANGE)
        channels = [plane / (contrast + _LEAST_CONTRAST) for plane in colours]
        channels += [1 - inside, measured, 2 * nearer, change, change.abs() + known - 1]
        if self.precision.half:  # Interleaving them is then four times as fast.
            channels = [channel.bfloat16() for channel in channels]
        return torch.stack(channels, dim=1).contiguous(memory_format=torch.channels_last)


def _planes(view: Tensor) -> Tensor:
    return view.permute(3, 0, 1, 2).contiguous()


def _by_sector(columns: Tensor) -> Tensor:
    """From (N, C, 1, S) to (N, S, C), in a way that leaves its gradient with the channels last."""
    return columns.permute(0, 2, 3, 1).flatten(1, 2)
