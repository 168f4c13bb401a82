"""A robot's body, bumper, delay and commands, as the planner, the simulator and the critic meet them."""

import math
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, distance_to_obstacles, floor_of

from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.body import body_gap
from navol.errors import NavolError
from navol.evaluation.driving import Drive
from navol.frames import to_robot, to_world
from navol.planner.cost_field import geodesics
from navol.planner.episodes import Episode
from navol.robot.bumper import Bumper
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.simulator import Randomization
from navol.types import Footprint, Horizon, Plan, Sensors

LONG = {"length": 1.6, "width": 0.5}
AHEAD = 0.2 * np.arange(1, 13)[:, None] * [1, 0]


def safety(floor, pose, path):
    planner = Backend().new_planner(floor.footprint, Horizon(), 1)
    planner.assign(0, floor, (4.0, 4.0))
    return planner.judge(np.array([pose], float), path[None, None])[0].item()


def run(robot, floor, pose, command, steps, randomization=Randomization()):
    """The poses, the speeds and whether there was contact."""
    simulator = EmbeddedSimulator(robot, Sensors(), 1)
    simulator.reset(0, floor, pose, robot.camera.mount, randomization)
    states = [
        (simulator.step(np.array([command], float))[0], *simulator.poses[0], simulator.velocities[0, 0])
        for _ in range(steps)
    ]
    return np.array(states)[:, 1:4], np.array(states)[:, 4], any(state[0] for state in states)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_a_rectangles_gap_is_that_of_its_outline_to_the_triangles(seed):
    rng = np.random.default_rng(seed)
    length, width = rng.uniform(0.3, 1.5, 2)
    things = [box(*rng.uniform(-2.5, 2.5, 2), *rng.uniform(0.02, 0.8, 2), yaw=rng.normal()) for _ in range(6)]
    pose = rng.uniform(-1.5, 1.5, (1, 3)) * (1, 1, 2)
    places = to_robot(pose, np.array([[(thing.x, thing.y) for thing in things]]))[0]
    outside = (2 * np.abs(places) > (length, width)).any(1)  # What lies wholly under the body is far from its outline.
    floor = floor_of(*compress(things, outside), size=14, length=length, width=width)
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1], [1, 1]]) * (length / 2, width / 2)
    outline = to_world(pose, np.linspace(corners[:-1], corners[1:], 60).reshape(1, -1, 2))[0]
    expected = distance_to_obstacles(floor.scene, floor.footprint, outline).min()
    gap = body_gap(floor.distances, floor.footprint.body, *pose[0])
    assert gap == pytest.approx(expected, abs=0.035) if expected > 0.03 and gap > -0.04 else gap < 0.06


def test_a_long_robot_cannot_take_a_tight_corner_that_a_round_one_as_wide_can():
    # Corridors 0.8 m wide lead from a room on the west, round a corner at the origin, to a room on the north.
    solids = (
        box(-1.4, 1.4, 2, 2),
        box(2.7, 0, 4.6, 4.8),
        box(-1, -1.4, 2.8, 2),
        box(-3.7, 2.4, 2.6, 0.1),
        box(-2.4, -3.7, 0.1, 2.6),
    )
    start, goal = (-3.8, 0.0), (0.0, 3.8)
    corner = np.array([[0.2 * k, 0] for k in range(1, 7)] + [[1.2, 0.2 * k] for k in range(1, 7)])
    slim, long = floor_of(*solids, radius=0.25), floor_of(*solids, **LONG)
    assert geodesics(slim, goal, [start])[0] < 8 and geodesics(long, goal, [start])[0] == math.inf
    assert safety(slim, (-1.2, 0, 0), corner) > 0.5 and safety(long, (-1.2, 0, 0), corner) < 0
    assert not run(Robot(slim.footprint), slim, (-1.2, 0, 0), (0, 1), 10)[2]
    poses, _, touched = run(Robot(long.footprint), long, (-1.2, 0, 0), (0, 1), 10)
    assert touched and poses[-1, 2] < 0.25


@pytest.mark.parametrize("start", [(-2.5, 2.0, 2.0), (-1.5, -3.0, 0.0), (-3.0, 0.0, 3.0)])
def test_a_cart_is_led_through_a_door_that_is_narrower_than_its_diagonal(start):
    floor = floor_of(box(0, 2.75, 0.15, 4.5), box(0, -2.75, 0.15, 4.5), length=1.0, width=0.7)
    episode = Episode(floor, start, (2.0, 2.5), geodesics(floor, (2.0, 2.5), [start[:2]])[0])
    (outcome,) = Drive(Agent.named("expert"), [episode], Robot(floor.footprint)).outcomes()
    assert episode.geodesic < 9 and outcome.success and not outcome.contacts


def test_a_low_robot_goes_under_a_table_that_stops_a_tall_one():
    table = box(0, 0, 1, 6, 0.5, 0.55)
    for height, passes in ((0.4, True), (0.9, False)):
        floor = floor_of(table, height=height)
        assert (geodesics(floor, (2.0, 0.0), [(-2.0, 0.0)])[0] < 4.1) == passes
        assert (safety(floor, (-1.5, 0, 0), AHEAD) > 0.99) == passes
        assert run(Robot(floor.footprint), floor, (-2, 0, 0), (0.8, 0), 25)[2] != passes


@pytest.mark.parametrize(
    "robot", [Robot(bumper=Bumper()), PRESETS["around"], replace(PRESETS["go2"], bumper=Bumper(0.1, 1.2))]
)
def test_a_bumper_stops_short_of_a_wall_and_does_not_mind_one_alongside(robot):
    floor = floor_of(box(3.1, 0, 0.2, 9), **vars(robot.footprint))
    poses, speeds, touched = run(robot, floor, (-2, 0, 0), (robot.max_speed, 0), round(15 / robot.period))
    gap = 3 - robot.footprint.half_length - poses[-1, 0]
    assert not touched and speeds.max() > 0.97 * robot.max_speed and 0 < gap < robot.bumper.stop_distance + 0.02
    beside = (2.95 - robot.footprint.half_width, -4, math.pi / 2)
    assert run(robot, floor, beside, (robot.max_speed, 0), round(3 / robot.period))[1][-1] > 0.97 * robot.max_speed


def test_commands_arrive_after_the_robots_delay_and_the_episodes():
    prompt = run(Robot(), floor_of(), (0, 0, 0), (0.8, 0), 8)[1]
    late = run(Robot(delay=0.1), floor_of(), (0, 0, 0), (0.8, 0), 8, Randomization(delay=0.3))[1]
    assert late == pytest.approx([0, 0, *prompt[:-2]])
    assert (
        run(Robot(), floor_of(), (0, 0, 0), (0.8, 0), 8, Randomization(sluggishness=(1.3, 1)))[1][1] < 0.8 * prompt[1]
    )


def test_around_has_the_published_response_and_is_given_only_the_28_commands():
    robot, rng = PRESETS["around"], np.random.default_rng(0)
    poses, speeds, _ = run(robot, floor_of(), (-4, 0, 0), (0.996, 0), 3)
    assert speeds == pytest.approx([0.4807, 0.8998, 0.996], abs=1e-4)
    assert poses[:, 0] + 4 == pytest.approx([0.0760, 0.3224, 0.6481], abs=1e-4)
    waypoints = rng.normal(0.05, 0.15, (500, 12, 2)).cumsum(1)
    readings = Readings(goal=np.ones((500, 2)), velocity=rng.uniform((0, -2), (1, 2), (500, 2)))
    commands = Pipeline(robot, Horizon(), 500).step(readings, lambda _: Plan.of(waypoints))[1]
    assert set(commands[:, 0].round(3)) == {0, 0.332, 0.664, 0.996}
    assert set(np.abs(commands[:, 1]).round(3)) == {0, 0.971, 1.943, 2.914}


def test_a_robot_file_holds_what_differs_from_a_preset(tmp_path):
    def load(text):
        (tmp_path / "robot.yaml").write_text(text)
        return load_robot(str(tmp_path / "robot.yaml"))

    assert load("footprint: {length: 1, width: 0.7}").footprint == Footprint(length=1.0, width=0.7)
    robot = load("base: go2\nfootprint: {radius: 0.3}\nbumper: {slow_distance: 1}\nlidar: {beams: 360}")
    assert (
        robot.footprint == Footprint(0.3, 0.45, 0.08) and robot.bumper == Bumper(0.05, 1.0) and robot.lidar.beams == 360
    )
    for text, complaint in {
        "footprint: {length: 1}": "a length and a width",
        "footprint: {radius: 0.3, length: 1, width: 0.7}": "a radius, or a length",
        "base: spot": "must be a preset",
        "more_cameras: [{yow: 90}]": "yow",
    }.items():
        with pytest.raises(NavolError, match=complaint):
            load(text)
