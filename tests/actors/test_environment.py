from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import box, save_mesh, steady, walled

from navol import NavolError, Sensors
from navol.actors.drivers import ExpertDriver
from navol.actors.rules import Rules
from navol.actors.training_rollout import RolloutSettings
from navol.robot.tracker import Tracker
from navol.types import ALL_DEPTH

ID = "navol.gym:PointGoal-v0"
EVERYTHING = {"robot": "around", "sensors": Sensors(16, 8, True, True, True), "rollout": RolloutSettings()}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return [save_mesh(walled(box(0, 0, 0.2, 3)), tmp_path_factory.mktemp("gym") / "room.glb")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "arguments", [{}, EVERYTHING, EVERYTHING | {"robot": "jackal", "sensors": replace(ALL_DEPTH, colour=True)}]
)
def test_it_passes_gymnasiums_checker(arguments, scenes):
    check_env(gymnasium.make(ID, scenes=scenes, **arguments).unwrapped)


def test_a_robot_that_follows_its_reward_is_paid_the_geodesic_and_the_prize(scenes):
    robots = gymnasium.make_vec(ID, 1, scenes=scenes)
    robots.reset(seed=1)
    rollout, total, terminated = robots._started, 0.0, [False]
    expert, tracker = ExpertDriver(rollout), Tracker(robots.robot, rollout.horizon)
    while not terminated[0]:
        seen = robots.observation
        commands = tracker.follow(expert.plan(seen), steady(seen.velocity))
        _, rewards, terminated, truncated, infos = robots.step(commands / (0.8, 1.5))
        total += rewards[0]
        assert not truncated[0]
    assert infos["success"][0] and not infos["contacts"][0]
    assert total == pytest.approx(2.5 + infos["geodesic"][0] - 0.45 - 0.01 * infos["steps"][0], abs=0.3)


def test_pressing_on_a_wall_costs_at_every_step(scenes):
    robot = gymnasium.make(ID, scenes=scenes)
    robot.reset(seed=0)
    assert [robot.step([1, 0])[1] for _ in range(90)][-1] == pytest.approx(-0.11, abs=0.005)
    with pytest.raises(NavolError, match="two finite numbers"):
        robot.step([np.nan, 0])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_begins_new_episodes_as_its_mode_says(mode, scenes):
    robots = gymnasium.make_vec(ID, 3, scenes=scenes, rules=Rules(seconds=1), autoreset_mode=mode)
    robots = gymnasium.wrappers.vector.RecordEpisodeStatistics(robots)
    robots.reset(seed=0)
    steps = [robots.step(np.tile([0, 1], (3, 1))) for _ in range(6)]
    assert all(observed in robots.observation_space for observed, *_ in steps)
    assert [step[3].all() for step in steps] == [False] * 4 + [True, False]
    at_rest = [not observed["pose"].any() for observed, *_ in steps]
    assert at_rest.index(True) == (5 if mode == "NextStep" else 4)
    infos = steps[4][4]
    assert (infos["episode"]["l"] == 5).all()
    assert not steps[5][1].any() if mode == "NextStep" else infos["final_obs"][0]["pose"][2] > 0.3


def test_a_masked_reset_leaves_the_other_robots_as_they_were(scenes):
    robots = gymnasium.make_vec(ID, 2, scenes=scenes, autoreset_mode="Disabled", **EVERYTHING)
    robots.reset(seed=0)
    before = robots.step(np.array([8, 8]))[0]
    after, _ = robots.reset(options={"reset_mask": np.array([False, True])})
    assert all((after[name][0] == before[name][0]).all() for name in before)
    assert after["more_depth"][1].any() and (after["goal"][1] != before["goal"][1]).all()


def test_a_robot_with_no_camera_observes_its_lidar_and_its_actions_never_reverse(scenes):
    robot = gymnasium.make(ID, scenes=scenes, robot="jackal")
    observed, _ = robot.reset(seed=0)
    assert set(observed) == {"goal", "pose", "velocity", "command", "ranges"} and 0 < observed["ranges"].min() < 4
    assert robot.observation_space["velocity"].contains(np.float32([-0.3, 0]))
    assert not [robot.step([-1, 0])[0] for _ in range(5)][-1]["pose"].any()
