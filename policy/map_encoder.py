"""The part of `compact` that reads the local map."""

import torch
from torch import Tensor, nn

from navol.mapping.local_map import FREE, OCCUPIED, PLACES, SIDE


class MapEncoder(nn.Module):
    """Its output is zero until it is trained, so it can be added to a policy that has learned without it."""

    places: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(4, 16, 4, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 48, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        )
        self.whole = nn.Conv2d(48, width, SIDE // 8)
        self.out = nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        self.register_buffer("places", torch.tensor(PLACES, dtype=torch.float32), persistent=False)

    def forward(self, maps: Tensor, goals: Tensor) -> Tensor:
        """Each cell is also told how much nearer than the robot it is to the goal (N, 2), and if it is close to it."""
        ahead, left = (goals[..., None] - self.places).square().unbind(1)
        distances = (ahead[:, :, None] + left[:, None]).sqrt()
        gains = (goals.norm(dim=1)[:, None, None] - distances) / 4
        planes = [(maps == FREE).float(), 2 * (maps == OCCUPIED).float(), gains, (2 - distances).clamp(min=0)]
        features = self.whole(self.layers(torch.stack(planes, dim=3).permute(0, 3, 1, 2)))
        return self.out(features.flatten(1).relu())
