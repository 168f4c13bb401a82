import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import Robot

POLICY = Checkpoint.untrained(Description("compact", {"width": 32, "head_width": 16}, Robot()), 0)


@pytest.fixture(scope="module")
def block():
    return Collector(RolloutSettings(environments=8, chunk_steps=8), POLICY, [], Backend(), 0, 0).collect()[0]


def test_weights_are_pushed_after_so_many_updates_or_so_many_seconds(block):
    learner = Learner(LearnerSettings(64, push_updates=7, push_seconds=1e9), LearnerState(POLICY), 0)
    assert [learner.train(lambda: block, 0).state.updates for _ in range(2)] == [7, 14]
    assert learner.train(lambda: None, 0, last=True) is None
    learner = Learner(LearnerSettings(64, push_updates=10**9, push_seconds=0.2), LearnerState(POLICY), 0)
    assert learner.train(lambda: block, 0).samples >= 64


def test_a_learner_rebuilt_from_its_state_takes_the_same_next_step(block):
    first = Learner(LearnerSettings(16), LearnerState(POLICY), 0)
    first.learn(block, 0)
    second = Learner(LearnerSettings(16), first.push().state, 0)
    for learner in (first, second):
        torch.manual_seed(1)
        learner.learn(block, 0.5)
    ours, theirs = first.push().state.policy.weights, second.push().state.policy.weights
    assert all((ours[name] == theirs[name]).all() for name in ours)


RANK = """
import os, pickle, sys, torch
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.compact import Compact

rank, size, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
policy, block = pickle.load(open(f"{folder}/input", "rb"))


def row_by_row(self, batch, loss=Compact.forward):
    # Each row gets the same noise wherever it stands, so that a split batch has the loss of the joined one.
    totals = {}
    for row in range(len(batch["goal"])):
        torch.manual_seed(int(batch["goal"][row, 0].abs() * 1e5))
        for name, value in loss(self, {name: column[row : row + 1] for name, column in batch.items()}).items():
            totals[name] = totals.get(name, 0) + value / len(batch["goal"])
    return totals


Compact.forward = row_by_row
torch.cpu._is_avx512_bf16_supported = lambda: False  # Its rounding would depend on how the batch is split.
group = Group(rank, size, torch.distributed.FileStore(f"{folder}/meet{size}", size))
learner = Learner(LearnerSettings(8 // size, learning_rate=0.1, push_updates=5), LearnerState(policy), 0, group)
share = block.take(list(range(rank, 8, size)))
# The second rank finds replay empty twice, and the first must wait for it.
supply = iter([None, None] * rank + [share] * 9)
while (round := learner.train(lambda: next(supply), 0)) is None:
    pass
pickle.dump(round, open(f"{folder}/{rank}of{size}", "wb"))
"""


def test_two_ranks_stay_identical_and_match_one_rank_on_the_joined_batch(block, tmp_path):
    (tmp_path / "input").write_bytes(pickle.dumps((POLICY, block)))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    places = [("0", "2"), ("1", "2"), ("0", "1")]
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, *place, tmp_path], env=environment) for place in places]
    assert [rank.wait(120) for rank in ranks] == [0, 0, 0]
    rounds = [pickle.loads((tmp_path / "of".join(place)).read_bytes()) for place in places]
    assert [round.samples for round in rounds] == [40, 40, 40]
    first, second, alone, untrained = (
        np.concatenate([array.ravel() for array in policy.weights.values()])
        for policy in [*(round.state.policy for round in rounds), POLICY]
    )
    assert (first == second).all()
    assert np.linalg.norm(first - alone) < 0.01 * np.linalg.norm(alone - untrained)
