import numpy as np
import pytest
from support import box, floor_of

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.curriculum import training_episodes
from navol.actors.rollout import Rollout
from navol.actors.training_rollout import RolloutSettings
from navol.evaluation.driving import Drive
from navol.planner.episodes import Episode
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.replay.rows import from_arrow
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.generator.buildings import TRAINING_SEEDS
from navol.types import Horizon, Sensors

POLICY = Checkpoint.untrained(Description("compact", {"width": 16, "head_width": 16}, Robot()), 0)


def test_outcomes_count_time_distance_and_contact():
    floor = floor_of(box(0, 0, 0.2, 2))
    clear, blocked = (Episode(floor, (-2, y, 0), (2, y), 4.0) for y in (3.0, 0.0))
    arrived, stuck = Drive(Agent.named("straight"), [clear, blocked], Robot()).outcomes()
    assert (arrived.success, arrived.contacts) == (True, 0) and 3.5 <= arrived.travelled < 3.67
    assert (stuck.success, stuck.seconds) == (False, 120) and stuck.contacts >= 1
    assert stuck.travelled == pytest.approx(1.7, abs=0.01)


def test_odometry_tells_nothing_of_where_the_robot_is():
    episode = Episode(floor_of(), (1.0, 2.0, np.pi / 2), (1.0, 4.0), 2.0)
    observation = Rollout(iter([episode]), Robot(), Sensors(), Horizon(), 1).observe()
    assert np.allclose(observation.pose, 0) and np.allclose(observation.goal, [[2, 0]])


def test_training_draws_new_buildings_and_mounts_and_never_the_benchmarks():
    supply = training_episodes([], Robot(), MountRange(), np.random.default_rng(0))
    episodes = [next(supply) for _ in range(128)]
    seeds = {int(episode.floor.scene.name.split("-")[1]) for episode in episodes}
    assert len(seeds) >= 8 and all(seed in TRAINING_SEEDS for seed in seeds)
    heights, pitches = np.array([episode.mount for episode in episodes]).T
    assert 0.3 <= heights.min() < 0.35 < 0.7 < heights.max() <= 0.75 and np.degrees(np.ptp(pitches)) > 18


def test_every_step_is_labelled_and_stamped():
    collector = Collector(RolloutSettings(environments=4, chunk_steps=5), POLICY, [], Backend(), 0, 3)
    collector.collect()
    batch, report = collector.collect(POLICY.with_description(version=9))
    rows = from_arrow(batch)
    assert report.steps == len(batch) == 20 and (rows["policy_version"] == 9).all()
    assert set(rows["episode"]) == {(3 << 32) + number for number in range(4)} and all(rows["scene"])
    assert (np.linalg.norm(rows["expert"][:, -1], axis=1) > 0.3).all()
    assert all(np.isfinite(column).all() for name, column in rows.items() if name != "scene")


def test_the_policy_drives_its_share_of_episodes():
    settings = RolloutSettings(environments=32, chunk_steps=100, policy_share=0)
    _, report = Collector(settings, POLICY, [], Backend(), 0, 0).collect()
    assert report.trajectories > 20 and not report.results
    _, report = Collector(RolloutSettings(32, 100, policy_share=1), POLICY, [], Backend(), 0, 0).collect()
    assert len(report.results) == report.trajectories > 0 and not any(success for success, _ in report.results)
