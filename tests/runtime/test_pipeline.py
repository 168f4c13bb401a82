from dataclasses import replace

import numpy as np
import pytest
from support import PLAIN, box, floor_of

from navol import Navigator
from navol.actors.agents import Agent
from navol.evaluation.driving import Drive
from navol.planner.episodes import Episode
from navol.policy.checkpoint import pretrained
from navol.robot.settings import Robot
from navol.runtime.driver import PolicyDriver
from navol.runtime.mapper import Mapper
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings, example_readings
from navol.runtime.selector import Selector, score_candidates
from navol.types import Horizon, Plan

AHEAD = 0.2 * np.arange(1, 13)[:, None] * [1.0, 0.0]


def test_an_observation_has_the_last_command_and_the_velocity_from_the_poses_until_a_reset():
    pipeline, start = Pipeline(Robot(), Horizon(), 2), Readings(np.ones((2, 2)), pose=np.zeros((2, 3)), time=1.0)
    _, commands = pipeline.step(start, lambda _: Plan.of(np.stack([AHEAD, AHEAD])))
    pipeline.reset(1)
    seen = pipeline.observe(replace(start, pose=np.full((2, 3), (0.05, 0, 0.1)), time=1.1))
    assert commands[0, 0] > 0.1 and seen.first.tolist() == [False, True]
    assert seen.command == pytest.approx(np.array([commands[0], [0, 0]]))
    assert seen.velocity == pytest.approx(np.array([[0.5 * np.cos(0.05), 1.0], [0, 0]]))


@pytest.mark.parametrize("agent", [lambda: Agent.named("mapper"), lambda: Agent.of(pretrained())])
def test_a_robot_that_starts_facing_nothing_turns_to_see(agent):
    floor = floor_of(box(0, 0, 0.2, 1))
    facing_nothing, facing_the_room = (Episode(floor, (4.6, 0, yaw), (2, 2), 4) for yaw in (0, np.pi))
    blind, seeing = Drive(agent(), [facing_nothing, facing_the_room], Robot()).outcomes()
    assert blind.success and seeing.success and not blind.contacts and blind.seconds > seeing.seconds + 1


@pytest.mark.parametrize("name", ["pose", "velocity", "goal"])
def test_one_robots_bad_reading_stops_it_alone(name):
    mapper = Mapper(Robot(), Horizon())
    pipeline, driver = Pipeline.for_model(mapper, 2), PolicyDriver(mapper, 2, 0)
    good = replace(example_readings(Robot(), mapper.sensors, 2), goal=np.full((2, 2), 3.0))
    bad = replace(good, **{name: getattr(good, name) * [[np.nan], [1]]})
    plan, commands = pipeline.step(bad, driver.plan)
    assert list(plan.stopped) == [0] and not commands[0].any() and commands[1].any()
    commands = pipeline.step(good, driver.plan)[1]
    assert np.isfinite(commands).all() and commands.any(1).all()


def test_a_reset_still_wipes_the_memory_if_the_first_step_after_it_is_a_stop():
    navigator = Navigator.load("pretrained")
    navigator.step(**PLAIN | {"pose": (0, 0, np.pi)})
    navigator.reset()
    assert navigator.step(**PLAIN | {"depth": None}).stopped
    navigator.step(**PLAIN)
    assert navigator._driver.inputs["scan"][0, 0] == 6  # Nothing is remembered astern.


def test_the_selector_weighs_the_critic_the_route_and_the_previous_plan():
    model = Mapper(Robot(), Horizon())
    model.critic_weights, model.route_weight, model.frustration_weight, model.persistence = (1, -2), 1.0, 0.5, 3.0
    candidates, critic = np.stack([AHEAD, AHEAD + np.array([0, 0.5])])[None], np.array([[[0.0, 0.0], [2.0, 0.25]]])
    selector, poses = Selector(model, 1), np.zeros((1, 3))

    def scores(frustration, first, odometry=1.0):
        inputs = {"route": AHEAD[None], "frustration": np.array([frustration]), "odometry": np.array([[odometry]])}
        return selector.choose(candidates, critic, inputs, poses, np.array([first])).scores[0].round(5)

    assert scores(0, first=True) == pytest.approx([0, 1.0])
    assert scores(0, first=False) == pytest.approx([-1.5, 1.0])
    assert scores(10, first=True) == pytest.approx([0, -1.5])
    assert scores(10, first=True, odometry=0) == pytest.approx([0, 1.5])
    assert score_candidates(model, candidates, critic, {"route": AHEAD[None]})[0] == pytest.approx([0, 1.0])


def test_a_pressed_bumper_lets_a_robot_creep_away_once_it_has_turned_but_not_after_a_reset():
    pipeline, forward = Pipeline(Robot(), Horizon(), 1), Plan.of(AHEAD[None])
    pressed = Readings(np.ones((1, 2)), velocity=np.array([[0.0, 1.5]]), bumped=np.ones(1, bool))
    speeds = [pipeline.step(pressed, lambda _: forward)[1][0, 0] for _ in range(6)]
    pipeline.reset()
    assert (speeds[0], speeds[-1], pipeline.step(pressed, lambda _: forward)[1][0, 0]) == (0, 0.1, 0)
