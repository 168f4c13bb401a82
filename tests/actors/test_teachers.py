from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navdp_support import small_policy

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.conditions import EXACT
from navol.actors.teachers import Teaching, sensors_to_render
from navol.actors.training_rollout import RolloutSettings
from navol.policy.checkpoint import Checkpoint, pretrained
from navol.policy.description import Description
from navol.replay.rows import from_arrow
from navol.robot.paths import resampled
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors

PUPIL = Checkpoint.untrained(Description("compact", {"width": 16, "head_width": 16, "perception": False}, Robot()), 0)


def test_a_checkpoint_labels_with_its_own_paths_and_drives_to_the_goals():
    settings = RolloutSettings(8, 150, policy_share=0, conditions=EXACT)

    def collect(labeller):
        return Collector(settings, PUPIL, [], Backend(), 0, 0, Teaching(labeller, "pretrained")).collect()

    (own, report), (expert, _) = collect("pretrained"), collect("expert")
    own, expert = from_arrow(own), from_arrow(expert)
    assert report.trajectories >= 6 and (own["goal"] == expert["goal"]).all()  # The same driver, so the same states.
    from_route = [np.linalg.norm(rows["expert"] - own["route"][:, :12], axis=2).mean() for rows in (own, expert)]
    assert from_route[0] < 0.5 * from_route[1]  # It keeps to what it has seen, and the expert does not.


@pytest.mark.parametrize("swapped", [False, True])
def test_a_teacher_of_another_model_gives_labels_in_the_pupils_horizon(swapped):
    pupil, teacher = (small_policy(), pretrained().adapted("dingo"))[:: -1 if swapped else 1]
    rows = Collector(RolloutSettings(2, 2), pupil, [], Backend(), 0, 0, Teaching("t"), {"t": teacher}).collect()[0]
    assert from_arrow(rows)["expert"].shape == (4, 12 if swapped else 24, 2)


def test_frames_are_large_enough_for_both_the_pupil_and_a_checkpoint():
    agents = {"t": Agent.of(pretrained()), "mapper": Agent.named("mapper")}
    assert astuple(sensors_to_render(Sensors(64, 64, colour=True), agents, ["t"]))[:4] == (80, 64, True, True)
    assert astuple(sensors_to_render(Sensors(16, 8, colour=True), agents, []))[:2] == (16, 8)


@given(st.floats(0.1, 1), st.floats(0.05, 0.5), st.integers(2, 30), st.booleans())
def test_a_resampled_path_asks_for_the_same_speed_and_rests_at_its_end(pace, spacing, count, paced):
    path = 0.2 * pace * np.arange(1, 13)[None, :, None] * [0.6, 0.8]
    found = resampled(path, Horizon(12, 0.2, paced), Horizon(count, spacing))
    distances = ((pace if paced else 1) * spacing * np.arange(1, count + 1)).clip(max=2.4 * pace)
    if paced:
        assert found[0] == pytest.approx(distances[:, None] * [0.6, 0.8])
    else:  # The step in which it comes to rest is spread evenly.
        assert found[0] == pytest.approx(distances[:, None] * [0.6, 0.8], abs=0.05)


def test_a_teacher_with_a_perception_network_does_not_shrink_the_pupils_colour():
    pupil = Sensors(224, 224, colour=True)
    assert sensors_to_render(pupil, {"t": Agent.of(pretrained())}, ["t"]).colour_size is None
