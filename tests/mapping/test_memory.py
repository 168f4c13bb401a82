from dataclasses import replace

import numpy as np
import pytest
from support import box, floor_of

from navol.actors.rollout import Rollout
from navol.mapping.cells import SCAN_BINS, SCAN_RANGE
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.planner.episodes import Episode
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot
from navol.types import Horizon, Plan, Sensors

AHEAD, LEFT = SCAN_BINS // 2, 3 * SCAN_BINS // 4
FORWARD = 0.2 * np.arange(1, 13)[None, :, None] * [1.0, 0.0]


def start(floor, goal=(4.0, 0.0), mount=None, size=(80, 32)):
    episodes = iter([Episode(floor, (0.0, 0.0, 0.0), goal, 1.0, mount)])
    return Rollout(episodes, Robot(), Sensors(*size, depth=True), Horizon(), 1), ObstacleMemory(
        Robot(), Horizon(), 1, True
    )


def blank(observation, **changes):
    return replace(observation, **{"depth": 0 * observation.depth, "first": np.array([False])} | changes)


@pytest.mark.parametrize(
    ("mount", "size"), [((0.45, 0.0), (80, 32)), ((0.9, 0.3), (320, 240)), ((0.2, -0.1), (64, 48))]
)
def test_any_camera_gives_the_same_range(mount, size):
    rollout, memory = start(floor_of(box(2, 0, 0.2, 2), size=30), mount=mount, size=size)
    scan = memory.update(rollout.observe())["scan"][0]
    assert scan[AHEAD] == pytest.approx(1.9, abs=0.02) and scan[LEFT] == SCAN_RANGE


def test_what_left_the_view_is_remembered_until_the_episode_ends():
    rollout, memory = start(floor_of(box(2, 0, 0.2, 2), size=30))
    observation = rollout.observe()
    memory.update(observation)
    turned = blank(observation, pose=np.array([[0.5, 0.0, -np.pi / 2]]))
    assert memory.update(turned)["scan"][0, LEFT] == pytest.approx(1.4, abs=0.02)
    assert (memory.update(blank(turned, first=np.array([True])))["scan"] == SCAN_RANGE).all()


def test_memory_follows_a_robot_that_travels_far():
    rollout, memory = start(floor_of(box(2, 0, 0.2, 2), size=30))
    observation = rollout.observe()
    memory.update(blank(observation, first=np.array([True])))
    memory.update(replace(observation, pose=np.array([[17.0, 0, 0]]), first=np.array([False])))
    assert memory.update(blank(observation, pose=np.array([[18.0, 0, 0]])))["scan"][0, AHEAD] == pytest.approx(
        0.9, abs=0.02
    )
    far = memory.update(blank(observation, pose=np.array([[1e4, 0, 0]]), goal=np.array([[500.0, 0]])))
    assert (far["scan"] == SCAN_RANGE).all() and far["route"][0, 11] == pytest.approx([2.4, 0], abs=0.1)


def test_the_edge_of_the_floor_is_seen_and_rugs_and_high_shelves_are_not():
    rollout, memory = start(floor_of(box(1, 0, 0.3, 1, 0, 0.03), box(1, 0, 0.3, 1, 0.7, 0.8), size=3))
    assert 1.5 <= memory.update(rollout.observe())["scan"][0, AHEAD] < 1.7


def test_holes_in_the_picture_are_not_edges():
    rollout, memory = start(floor_of(box(5, 0, 0.2, 20), size=30))
    observation = rollout.observe()
    holes = np.random.default_rng(0).random(observation.depth.shape) < 0.1
    assert memory.update(replace(observation, depth=observation.depth * ~holes))["scan"].min() > 4.8


def test_the_route_goes_round_what_was_seen_and_through_what_was_not():
    rollout, memory = start(floor_of(box(1.5, -0.5, 0.2, 2), box(-1.5, 0, 0.2, 9), size=30))
    observation = rollout.observe()
    assert memory.update(observation)["route"][0, :12, 1].max() > 0.7
    behind = memory.update(blank(observation, goal=np.array([[-4.0, 0]])))
    assert behind["route"][0, 11] == pytest.approx([-2.4, 0], abs=0.1)


def test_something_too_low_to_see_is_remembered_once_it_stalls_the_robot():
    rollout, memory = start(floor_of(box(0.4, 0, 0.1, 0.5, 0, 0.08), size=30))
    ranges = []
    for _ in range(12):
        ranges.append(memory.update(rollout.observe())["scan"][0, AHEAD])
        rollout.advance(Plan.of(FORWARD))
    assert ranges[0] == SCAN_RANGE and ranges[-1] == pytest.approx(0.2, abs=0.03)


def test_what_has_gone_is_forgotten_but_not_what_is_hidden_or_too_low_to_see():
    scans, memory = [], ObstacleMemory(Robot(), Horizon(), 1, True)
    for floor in (floor_of(box(2, 0, 0.2, 2), size=30), floor_of(box(1, 0, 0.2, 2), size=30), floor_of(size=30)):
        rollout, _ = start(floor)
        for _ in range(4):
            features = memory.update(replace(rollout.observe(), first=np.array([False])))
        scans.append((features["scan"][0, AHEAD], memory._points[..., 0].any(2).sum()))
    assert scans[1][0] == pytest.approx(0.9, abs=0.02) and scans[1][1] == 2 and scans[2] == (SCAN_RANGE, 0)
    assert features["route"][0, 11] == pytest.approx([2.4, 0], abs=0.1)

    rollout, memory = start(floor_of(box(1.2, 0, 0.1, 0.5, 0, 0.1), size=30))
    for _ in range(12):
        ahead = memory.update(rollout.observe())["scan"][0, AHEAD]
        rollout.advance(Plan.of(FORWARD / 2))
    assert ahead == pytest.approx(1.15 - rollout.simulator.poses[0, 0], abs=0.12) and ahead < 0.6


@pytest.mark.parametrize(
    "robot", [PRESETS["around"], Robot(lidar=Lidar()), replace(PRESETS["go2"], lidar=Lidar(beams=90))]
)
def test_several_cameras_or_a_lidar_give_ranges_all_round_at_once(robot):
    floor = floor_of(box(2.1, 0, 0.2, 9), box(0, 1.1, 9, 0.2), box(-3.1, 0, 0.2, 9), box(0, -4.1, 9, 0.2))
    rollout = Rollout(
        iter([Episode(floor, (0, 0, 0), (1, 0), 1)]), robot, Sensors(80, 32, True, False, True, True), Horizon(), 1
    )
    scan = ObstacleMemory(robot, Horizon(), 1, False).update(rollout.observe())["scan"][0]
    assert scan[[AHEAD, LEFT, 0, SCAN_BINS // 4]] == pytest.approx([2, 1, 3, 4], abs=0.05) and scan.max() < 5.1


def test_without_odometry_it_knows_only_the_present_frame():
    rollout, memory = start(floor_of(box(2, 0, 0.2, 2), size=30))
    observation = replace(rollout.observe(), odometry=np.array([False]))
    assert memory.update(observation)["scan"].min() < 2
    assert (memory.update(blank(observation))["scan"] == SCAN_RANGE).all()
