from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, floor_of
from wall_world import INTRINSICS, block, depth_frame, gap

from navol.actors.rollout import Rollout
from navol.mapping.cells import CLEAR, FREE, GUESSED, SCAN_BINS, SCAN_RANGE, SEEN, UNKNOWN
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.planner.episodes import Episode
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.scenes.floor import Floor
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint, Horizon, Plan, Sensors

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
        scans.append((features["scan"][0, AHEAD], (memory.occupancy.grids.states[0] >= SEEN).any(1).sum()))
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
    assert scan[[AHEAD, LEFT, 0, SCAN_BINS // 4]] == pytest.approx([2, 1, 3, 4], abs=0.05)
    angles = (np.arange(SCAN_BINS) + 0.5) * 2 * np.pi / SCAN_BINS - np.pi
    true = 1 / np.max([np.cos(angles) / 2, np.sin(angles), -np.cos(angles) / 3, -np.sin(angles) / 4], axis=0)
    believed = true < (4.5 if robot.lidar else SCAN_RANGE)  # Further out, a tilted lidar might be seeing the floor.
    assert scan[believed] == pytest.approx(true[believed], rel=0.15) and believed.sum() > 55


def test_without_odometry_it_knows_only_the_present_frame():
    rollout, memory = start(floor_of(box(2, 0, 0.2, 2), size=30))
    observation = replace(rollout.observe(), odometry=np.array([False]))
    assert memory.update(observation)["scan"].min() < 2
    assert (memory.update(blank(observation))["scan"] == SCAN_RANGE).all()


def states_of(memory, *places):
    return [memory.occupancy.state(0, *place) for place in places]


def test_the_map_tells_free_from_occupied_from_unknown():
    rollout, memory = start(floor_of(box(2.05, 0, 0.2, 1, top=0.5), size=30))
    memory.update(rollout.observe())
    under, unseen_floor, floor, face, shadow, beside = (0, 0), (0.55, 0), (1.5, 0), (1.95, 0.05), (2.6, 0), (0, 1)
    assert states_of(memory, under, unseen_floor, floor, face, shadow, beside) == [
        FREE,
        CLEAR,
        FREE,
        SEEN,
        UNKNOWN,
        UNKNOWN,
    ]


def test_what_was_seen_from_close_by_is_forgotten_from_afar():
    rollout, memory = start(floor_of(box(0.8, 0, 0.3, 0.5), size=30))
    memory.update(rollout.observe())
    empty = start(floor_of(box(5.5, 0, 0.2, 9), size=30))[0].observe()
    for _ in range(7):
        scan = memory.update(replace(empty, first=np.array([False]), pose=np.array([[-3.5, 0, 0]])))["scan"]
    assert scan[0, AHEAD] == pytest.approx(5.4, abs=0.05)


def test_a_wall_that_shows_over_furniture_is_not_taken_for_a_way_through():
    things = box(3.1, 0, 0.2, 3), box(2, 0, 0.4, 0.8, top=0.7)
    rollout, memory = start(floor_of(*things, size=30))
    memory.update(rollout.observe())
    assert GUESSED in states_of(memory, (2.95, 0), (3.05, 0))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(height=st.floats(-0.05, 0.05), pitch=st.floats(-6, 6), roll=st.floats(-6, 6), seed=st.integers(0, 99))
def test_the_floor_gives_the_true_mount_and_no_false_pixel_is_an_obstacle(height, pitch, roll, seed):
    scene = [*block(-1, 4, -2, 2), *block(2, 2.5, 0.5, 1, top=0.3)]
    depth, rng = depth_frame(scene, Camera(), 0j, 0.0, (height, pitch, roll)), np.random.default_rng(seed)
    depth[rng.integers(0, 24, 20) * 3, rng.integers(0, 42, 20) * 3] = rng.uniform(0.3, 1.5, 20)
    intrinsics, memory = np.add(INTRINSICS, (0, 0, 0.5, 0.5)), ObstacleMemory(Robot(), Horizon(), 1, False)
    readings = Readings(np.ones((1, 2)), depth[None], intrinsics=intrinsics, pose=np.zeros((1, 3)))
    memory.update(Pipeline(Robot(), Horizon(), 1).observe(readings))
    found = memory.sights[0].eyes[0]
    assert found[2] == pytest.approx(0.45 + height, abs=0.01) and np.degrees(found[4:]) == pytest.approx(
        [pitch, roll], abs=0.4
    )
    points = memory.occupancy.obstacles(6.0)[0] @ [1, 1j]
    assert len(points) > 30 and max(gap(scene, Footprint(), point, 0) + 0.2 for point in points) < 0.08


def test_a_forgotten_obstacle_leaves_no_known_floor_where_none_was_seen():
    rollout, memory = start(floor_of(box(0.7, 0, 0.1, 0.5), size=30))
    memory.update(rollout.observe())
    assert states_of(memory, (0.62, 0.05)) == [SEEN]
    empty = start(floor_of(box(4, 0, 0.2, 9), size=30))[0].observe()
    for _ in range(4):
        memory.update(replace(empty, first=np.array([False])))
    assert states_of(memory, (0.62, 0.05)) == [CLEAR]


def test_a_robot_is_as_tall_as_its_camera():
    table = floor_of(box(2, 0, 1, 2, 0.65, 0.7), size=30)
    for height, ahead in ((0.45, SCAN_RANGE), (0.7, 1.5)):
        rollout, memory = start(table, mount=(height, 0.0), size=(160, 64))
        for _ in range(2):
            scan = memory.update(rollout.observe())["scan"]
            rollout.step(np.array([[0.05, 0.0]]))
        assert scan[0, AHEAD] == pytest.approx(ahead, abs=0.05)


def beside_a_stairwell(width):
    """The floor ends at x = 1.2, and a wall stands `width` metres beyond."""
    solids = [box(-1.9, 0, 6.2, 10, -0.1, 0), box(1.3 + width, 0, 0.2, 10)]
    return Floor(solids_to_scene("stairwell", solids), Footprint())


@pytest.mark.parametrize("width", [0.5, 0.8, 1.5, 2.5])
def test_the_foot_of_a_wall_does_not_make_floor_of_a_stairwell_before_it(width):
    rollout, memory = start(beside_a_stairwell(width), size=(160, 64))
    observation = rollout.observe()
    for step in range(15):
        memory.update(replace(observation, first=np.array([step == 0])))
    assert states_of(memory, (1.05, 0.05)) == [FREE]
    assert not {FREE, CLEAR} & set(states_of(memory, *((x, 0.05) for x in np.arange(1.35, 1.15 + width, 0.1))))
    assert width < 1.5 or memory.occupancy.scans()[0, AHEAD] == pytest.approx(1.15, abs=0.07)


def test_a_search_of_the_whole_map_is_spread_over_a_few_steps():
    rollout, memory = start(floor_of(size=30))
    observation = blank(rollout.observe(), goal=np.array([[24.0, 0.0]]))
    memory.update(replace(observation, first=np.array([True]), goal=np.array([[1.0, 0.0]])))
    for corner in ((2.0, 2.0), (49.0, 49.0)):
        memory.occupancy.mark(0, corner, corner, SEEN)
    ahead = [float(memory.update(observation)["route"][0, 11, 0]) for _ in range(12)]
    assert ahead[0] == 0 and ahead[4:] == pytest.approx([2.4] * 8, abs=0.01) and not memory.route.no_way[0]
