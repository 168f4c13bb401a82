import numpy as np
import pytest
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.replay.rows import from_arrow
from navol.robot.settings import Robot

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
POLICY = Checkpoint.untrained(Description("compact", {}, Robot()), 0)


def chunk(gpu, steps):
    return Collector(RolloutSettings(32, steps, policy_share=0), POLICY, [], Backend(gpu=gpu), 0, 0).collect()[0]


def test_an_actor_on_the_gpu_proposes_and_labels_as_one_on_the_cpu():
    on_cpu, on_gpu = from_arrow(chunk(False, 2)), from_arrow(chunk(True, 2))
    for name in ("expert", "paths", "safety", "regret"):
        assert np.isclose(on_gpu[name], on_cpu[name], atol=0.02).mean() > 0.95, name


def test_the_learner_on_the_gpu_learns_as_fast_as_on_the_cpu():
    rows, losses = chunk(False, 16), {}
    for gpu in (False, True):
        learner = Learner(LearnerSettings(), LearnerState(POLICY), 0, Group(gpu=gpu))
        for turn in range(3):
            for _ in range(40):
                learner.learn(rows, 0)
            losses[gpu, turn] = sum(learner.push().losses.values())
    assert losses[True, 2] < 0.6 * losses[True, 0] and losses[True, 2] < 1.3 * losses[False, 2]
