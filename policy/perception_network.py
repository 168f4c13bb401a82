"""The perception network: from a `ground_view` to how far the nearest obstacle is in each direction."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, linear, relu

from navol.mapping.ground_view import DEPTH, DEPTH_STEPS, DISTANCES, NEARNESS, OUTSIDE, ROWS, SECTORS
from navol.policy.acceleration import cpu_has_bfloat16
from navol.policy.network import Tensors

_LEAST_CONTRAST = 8.0
"""Of 255. A frame with less is not amplified further, since it is mostly noise."""
_TILT_UNIT = 0.03
"""Radians."""


class PerceptionNetwork(nn.Module):
    """A fine branch finds where things meet the floor, and a coarse one what is floor. Each then collapses its rows."""

    nearness: Tensor
    sides: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        coarse, column = 2 * width, 4 * width
        self.stem = nn.Conv2d(8, width // 2, 4, stride=2, padding=1)
        self.fine = nn.Conv2d(width // 2, width, 3, stride=(2, 1), padding=1)
        self.coarse = nn.Conv2d(width, coarse, 3, stride=2, padding=1)
        self.coarse_block = nn.Conv2d(coarse, coarse, 3, padding=1)
        self.fine_columns = nn.Conv2d(width, column, (ROWS // 4, 1))
        self.coarse_columns = nn.Conv2d(coarse, column, (ROWS // 8, 1))
        self.context, self.whole = nn.Linear(2, column), nn.Linear(column, column)
        self.across = nn.ModuleList(nn.Conv2d(column, column, (1, 3), padding=(0, d), dilation=(1, d)) for d in (1, 3))
        self.merge = nn.Conv2d(column, column, (1, 3), padding=(0, 1))
        self.out = nn.Conv2d(column, len(DISTANCES), 1)
        self.tilt = nn.Linear(2 * column, 4)
        self.register_buffer("sides", torch.linspace(1, -1, SECTORS // 2), persistent=False)
        self.register_buffer("nearness", torch.tensor(NEARNESS, dtype=torch.float32)[:, None], persistent=False)
        self.bfloat16_on_cpu = False

    def allow_bfloat16(self, allowed: bool) -> None:
        """It doubles the speed on a CPU that has it."""
        self.bfloat16_on_cpu = allowed and cpu_has_bfloat16()

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices that suit Muon."""
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
        return [layer.weight for layer in layers if layer not in (self.context, self.out, self.tilt)]  # type: ignore[misc]

    def forward(self, inputs: Tensors) -> tuple[Tensor, ...]:
        """Logits (N, SECTORS, DISTANCES), and the tilts (N, 2) in `_TILT_UNIT`s with the logs of their variances."""
        pixels, context = self._channels(inputs["view"]), inputs["context"]
        with torch.autocast("cpu", torch.bfloat16) if self.bfloat16_on_cpu else nullcontext():
            logits, tilts = self._outputs(pixels, context)
        tilts, log_variances = tilts.float().chunk(2, dim=1)
        return logits.float(), tilts, 4 * (log_variances / 4).tanh()

    def answer(self, inputs: Tensors) -> Tensors:
        """What `mapping.learned_perception.Perceive` returns."""
        logits, tilts, log_variances = self(inputs)
        deviations = _TILT_UNIT * (log_variances / 2).exp()
        return {"chances": logits.softmax(2).cumsum(2), "tilts": _TILT_UNIT * tilts, "deviations": deviations}

    def _channels(self, view: Tensor) -> Tensor:
        """Colour without its exposure, where the frame reaches, how depth differs from floor, and parallax."""
        red, green, blue, depth, earlier = view.permute(3, 0, 1, 2).contiguous().float()
        inside, known = (OUTSIDE - depth).clamp(max=1), earlier.clamp(max=1)
        area = inside.sum((1, 2), keepdim=True) + 1
        colours = [(plane - plane.sum((1, 2), keepdim=True) / area) * inside for plane in (red, green, blue)]
        contrast = (sum(plane.square().sum((1, 2), keepdim=True) for plane in colours) / (3 * area)) ** 0.5
        measured = depth.clamp(max=1) * inside
        nearer = (depth / DEPTH_STEPS - self.nearness.clamp(min=0)) * measured
        change = ((red + green + blue) / 3 - earlier) * known
        change = 2 * change / (change.abs() + _LEAST_CONTRAST)
        planes = [plane / (contrast + _LEAST_CONTRAST) for plane in colours]
        planes += [1 - inside, measured, 2 * nearer, change, change.abs() + known - 1]
        if self.bfloat16_on_cpu:  # Interleaving them is then four times as fast.
            planes = [plane.bfloat16() for plane in planes]
        return torch.stack(planes, dim=1).contiguous(memory_format=torch.channels_last)

    def _outputs(self, pixels: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        fine = relu(self.fine(relu(self.stem(pixels), True)), True)
        coarse = relu(self.coarse(fine), True)
        columns = self.coarse_columns(coarse + relu(self.coarse_block(coarse), True))
        columns = columns + self.context(context)[..., None, None]
        columns = columns + self.whole(relu(columns).mean((2, 3)))[..., None, None]
        for layer in self.across:
            columns = columns + layer(relu(columns))
        cues = relu(columns)[:, :, 0]
        tilts = self.tilt(torch.cat([cues.mean(2), (cues * self.sides).mean(2)], dim=1))
        columns = self.fine_columns(fine) + interpolate(columns, scale_factor=(1.0, 2.0))
        sectors = relu(columns + self.merge(relu(columns)))[:, :, 0].mT
        # As a convolution of 1 x 1, its gradient would have strides that DistributedDataParallel warns of.
        return linear(sectors, self.out.weight.flatten(1), self.out.bias), tilts

    def losses(self, batch: Tensors) -> Tensors:
        """The cross-entropy of the label `free`, shared between the two distances around it, and that of `tilt`.

        Half of the rows are mirrored, and half have their colours exchanged.
        """
        view, free, tilt, half = batch["view"].clone(), batch["free"], batch["tilt"].clone(), len(batch["free"]) // 2
        view[:half], free = view[:half].flip(2), torch.cat([free[:half].flip(1), free[half:]])
        tilt[:half, 1] *= -1
        view[::2, ..., :3] = view[::2, ..., torch.randperm(3)]
        places = (free.clamp(min=DISTANCES[0]) / DISTANCES[0]).log() / math.log(DISTANCES[1] / DISTANCES[0])
        shares = (1 - (places[..., None] - torch.arange(len(DISTANCES), device=free.device)).abs()).clamp(min=0)
        logits, tilts, log_variances = self(batch | {"view": view})
        by_colour = view[..., DEPTH].remainder(OUTSIDE).amax((1, 2)) == 0  # With depth, the floor gives the tilt.
        misfits = (tilts - tilt / _TILT_UNIT).square() / log_variances.exp() + log_variances
        return {
            "perception": -(shares * logits.log_softmax(2)).sum(2).mean(),
            "tilt": 0.25 * (misfits.mean(1) * by_colour).mean(),
        }
