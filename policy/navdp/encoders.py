"""What turns frames and pictured goals into tokens. Attributes have the names of the published weights."""

import torch
from torch import Tensor, nn

from navol.policy.navdp.decoder import HEADS, Positions
from navol.policy.navdp.settings import NavdpSettings
from navol.policy.navdp.trunk import Trunk

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class RgbdEncoder(nn.Module):
    """A trunk for colour, one for depth, and the compressor of their tokens."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: NavdpSettings) -> None:
        super().__init__()
        width = settings.width
        self.rgb_model, self.depth_model = Trunk(settings), Trunk(settings)
        self.narrow = nn.Identity() if settings.token_width == width else nn.Linear(settings.token_width, width)
        self.former_query = Positions(settings.visual_tokens, width)
        self.former_pe = Positions((settings.memory_frames + 1) * settings.frame_tokens, width)
        layers = [
            nn.TransformerDecoderLayer(width, HEADS, width * 16 // 3, settings.dropout, batch_first=True)
            for _ in range(2)
        ]
        self.former_net = nn.ModuleDict({"layers": nn.ModuleList(layers)})
        self.project_layer = nn.Linear(width, width)
        for name, values in zip(("mean", "deviation"), _IMAGENET, strict=True):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def colour_tokens(self, squares: Tensor) -> Tensor:
        return self.rgb_model((squares - self.mean) / self.deviation)

    def depth_tokens(self, squares: Tensor) -> Tensor:
        return self.depth_model(squares.expand(-1, 3, -1, -1))

    def compress(self, frames: Tensor) -> Tensor:
        """The tokens of the colour frames, oldest first, and then of the depth frame, to 16 for each colour frame."""
        frames = self.narrow(frames) + self.former_pe.table
        queries = self.former_query.table.expand(len(frames), -1, -1)
        for layer in self.former_net["layers"].children():
            queries = layer(queries, frames)
        return self.project_layer(queries)


class GoalEncoder(nn.Module):
    """A picture or a mask of the goal, stacked on the current colour frame, to one token (N, width)."""

    def __init__(self, settings: NavdpSettings, trunk_name: str, channels: int) -> None:
        super().__init__()
        self._trunk_name = trunk_name
        self.add_module(trunk_name, Trunk(settings, channels))
        self.project_layer = nn.Linear(settings.token_width, settings.width)

    def forward(self, goal: Tensor, colour: Tensor) -> Tensor:
        return self.project_layer(self.get_submodule(self._trunk_name)(torch.cat([goal, colour], dim=1)).mean(1))
