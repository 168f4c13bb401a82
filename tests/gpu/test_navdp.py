"""`navdp` on a GPU, in half precision and as captured graphs, against the CPU in single precision."""

import numpy as np
import pytest
import torch
from navdp_support import driver_of, observation, random_frames, small_policy

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.acceleration import Accelerator
from navol.policy.navdp.settings import NavdpSettings
from navol.settings import plain

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
FULL_SIZE = plain(NavdpSettings(train_compressor=False, all_goals=True))


def assert_alike(ours, theirs):
    """On average, since one rounding at the top noise level can move a single candidate far."""
    assert np.abs(ours.candidates - theirs.candidates).mean() < 0.02
    assert np.abs(ours.scores - theirs.scores).mean() < 0.02


def test_a_graph_is_captured_once_for_each_shape_and_its_results_are_not_overwritten():
    accelerator, calls = Accelerator(), []

    def double(x):
        calls.append(len(x))
        return 2 * x

    first = accelerator.run(double, torch.ones(3, device="cuda"))
    captured = len(calls)
    second = accelerator.run(double, torch.zeros(3, device="cuda"))
    assert (first.tolist(), second.tolist(), len(calls)) == ([2, 2, 2], [0, 0, 0], captured)
    assert accelerator.run(double, torch.ones(2, device="cuda")).tolist() == [2, 2]


@pytest.mark.parametrize("settings", [{}, {"train_compressor": True}, FULL_SIZE], ids=["small", "learning", "full"])
def test_decisions_are_those_of_the_cpu_for_every_kind_of_goal(settings):
    policy = small_policy(**settings)
    drivers = [driver_of(policy, 2, device=device) for device in ("cuda", "cpu")]
    assert drivers[0].engine.model.decoder.layers[0].linear1.weight.dtype == torch.float16
    for step, kind in enumerate(drivers[0].engine.model.goal_kinds):
        goals = {"goal_kind": kind, "goal_image": random_frames(2, 9)[0], "goal_pixel": np.array([[30, 18], [2, 2]])}
        seen = observation(*random_frames(2, step), first=[step == 0, step in (0, 3)], **goals)
        assert_alike(*(driver.plan(seen) for driver in drivers))


def test_a_captured_graph_uses_the_weights_that_are_pushed_to_it():
    drivers = [driver_of(small_policy(), 1, device=device) for device in ("cuda", "cuda", "cpu")]
    seen = observation(*random_frames(1, 0))
    for driver in drivers:
        driver.plan(seen)
    for driver in drivers[1:]:
        driver.engine.model.load_weights(small_policy(seed=1).trained_part().weights)
    stale, ours, theirs = (driver.plan(seen) for driver in drivers)
    assert_alike(ours, theirs)
    assert np.abs(ours.candidates - stale.candidates).mean() > 0.05


@pytest.mark.parametrize("train_compressor", [False, True])
def test_rows_from_a_gpu_actor_teach_a_gpu_learner(train_compressor):
    policy = small_policy(train_compressor=train_compressor)
    rows = Collector(RolloutSettings(16, 4), policy, [], Backend(gpu=True), 0, 0).collect()[0]
    learner, losses = Learner(LearnerSettings(16, 1e-3, warm_up=0), LearnerState(policy), 0, Group(gpu=True)), []
    for _ in range(4):
        for _ in range(10):
            learner.learn(rows, 0)
        losses.append(learner.push().losses["diffusion"])
    assert losses[-1] < 0.7 * losses[0]
