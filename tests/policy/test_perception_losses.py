"""What the two networks of `compact` are taught, on rows from the real loop."""

import pytest
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.conditions import Conditions
from navol.actors.training_rollout import RolloutSettings
from navol.policy.checkpoint import pretrained
from navol.replay.rows import STAMPS, from_arrow


@pytest.fixture(scope="module")
def rows():
    conditions = Conditions(share=1, dropped_frames=0)
    settings = RolloutSettings(24, 2, colour_alone=0.4, conditions=conditions)
    batch, _ = Collector(settings, pretrained(), [], Backend(), 0, 0).collect()
    return {name: column for name, column in from_arrow(batch).items() if name not in STAMPS}


def test_the_policy_learns_nothing_from_colours_walls_while_there_are_rows_with_depth(rows):
    model, by_colour = pretrained().model(), rows["measured"] == 0

    def loss(spoilt):
        torch.manual_seed(0)
        return model(model.tensors(rows | {"expert": rows["expert"] + spoilt[:, None, None]}))["diffusion"]

    assert loss(by_colour) == loss(by_colour & False) < loss(~by_colour)
