"""Navigator with sensors as real ones are, in a world that is not navol's."""

import math
from dataclasses import replace

import numpy as np
import pytest
from wall_world import FLAT, FOCAL, INTRINSICS, SIZE, block, drive, walls

from navol import Camera, Navigator
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot

WITH_LIDAR = Robot(lidar=Lidar(beams=240))


def noisy(given, run):
    rng = np.random.default_rng(len(run.decisions))
    depth = given["depth"].clip(max=30)
    for axis in (0, 1):
        beside = np.roll(depth, 1, axis)
        edge = np.abs(1 / beside.clip(0.1) - 1 / depth.clip(0.1)) > 0.1
        depth = np.where(
            edge & (rng.random(depth.shape) < 0.6), depth + rng.random(depth.shape) * (beside - depth), depth
        )
    depth = np.where(rng.random(depth.shape) < 1e-3, rng.uniform(0.3, 3, depth.shape), depth)
    return {"depth": (1000 * depth * rng.normal(1, 0.003 * depth.clip(max=7))).astype(np.uint16)}


@pytest.mark.parametrize(
    "error",
    [
        lambda t: (0.05, 3, -3),
        lambda t: (-0.05, -3, 3),
        lambda t: (0, 2 + 2 * math.sin(13 * t), 2 * math.sin(8 * t)),
    ],
)
def test_a_camera_that_is_off_or_rocks_and_has_false_pixels_costs_no_time_and_no_word(error):
    run = drive(error=error, change=noisy)
    assert run.arrived(within=16) and not run.warnings


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ((0, 12, 0), "a pitch of 12."),
        ((0, 0, -8), "a roll of -8."),
        ((0.2, 0, 0), "height of 0.65"),
        ((-0.15, 0, 0), "height of 0.30"),
    ],
)
def test_a_mount_that_is_far_off_is_named_once_and_allowed_for(error, words):
    run = drive(error=lambda t: error, seconds=60)
    assert (
        run.arrived()
        and len(run.warnings) == 1
        and words in run.warnings[0].replace("11.9", "12.0").replace("-7.9", "-8.0")
    )


def test_an_imu_stands_in_where_the_floor_gives_no_depth():
    def pitch(t):
        return 5 * math.sin(9 * t)

    def black_floor(given, run):
        rises = (SIZE[1] / 2 - 0.5 - np.arange(SIZE[1]))[:, None] / FOCAL - math.tan(math.radians(pitch(run.seconds)))
        return {"depth": np.where(0.45 + given["depth"].clip(max=30) * rises < 0.03, 0, given["depth"])}

    def with_imu(given, run):
        return black_floor(given, run) | {"tilt": (math.radians(pitch(run.seconds)), 0)}

    scene = [*block(-2, 5.5, -2.5, 2.5), *block(2.4, 2.6, -0.6, 0.6, top=0.2)]
    navigator = Navigator.load("pretrained", intrinsics=INTRINSICS)
    run = drive(scene, goal=(4.5, 0), error=lambda t: (0, pitch(t), 0), change=with_imu, navigator=navigator)
    believed = math.degrees(navigator._driver.map.sights[0].eyes[0, 4])
    assert run.arrived() and run.driven < 5.2 and believed == pytest.approx(pitch(run.seconds), abs=0.1)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda depth: depth * 1000, "units seem wrong"),
        (lambda depth: (depth.clip(max=6) * 4000).astype(np.uint16), "units or the camera's height"),
        (lambda depth: (depth.clip(max=60) * 100).astype(np.uint16), "units or the camera's height"),
        (
            lambda depth: (
                depth * np.sqrt(1 + sum(a**2 for a in np.meshgrid(*((np.arange(n) - n / 2) / FOCAL for n in SIZE))))
            ),
            "range along each ray",
        ),
    ],
)
def test_frames_that_are_not_depth_in_metres_are_named_once(spoil, words):
    run = drive(change=lambda given, _: {"depth": spoil(given["depth"])}, seconds=4)
    assert [words in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize(("value", "camera"), [(-np.inf, Camera()), (0.3, Camera(near=0.4))])
def test_too_close_is_never_free(value, camera):
    def covered(given, run):
        given["depth"][:, 50:80] = value

    assert drive(robot=Robot(camera=camera), change=covered, seconds=5).driven < 0.02


@pytest.mark.parametrize(
    "robot", [Robot(camera=Camera(near=0.4)), replace(PRESETS["go2"], camera=Camera(x=0.28, near=0.4))]
)
def test_too_close_to_see_is_not_blind(robot):
    assert drive(robot=robot, start=(3.9 - robot.footprint.radius, 1.5, 0)).arrived(within=30)


def test_a_camera_that_is_covered_on_the_way_stops_the_robot_and_it_stays():
    run = drive(change=lambda given, run: {"depth": 0 * given["depth"].clip(max=9)} if 2 <= run.seconds < 8 else {})
    assert all("camera is blind" in stop for stop in run.stops[10:40]) and run.arrived()


def test_a_camera_that_shows_nothing_all_round_is_blind_after_one_turn():
    run = drive(change=lambda given, _: {"depth": np.zeros((72, 128))}, seconds=12)
    assert run.driven == 0 and 5 < abs(run.yaw) < 7 and all("camera is blind" in stop for stop in run.stops[-20:])


@pytest.mark.parametrize(
    ("robot", "lost", "words"),
    [
        (WITH_LIDAR, {"depth": None}, "depth camera is blind"),
        (WITH_LIDAR, {"depth": np.zeros((72, 128))}, "depth camera is blind"),
        (WITH_LIDAR, {"ranges": None}, "lidar is blind"),
        (WITH_LIDAR, {"ranges": np.full(240, np.nan)}, "lidar is blind"),
    ],
)
def test_either_sensor_stands_in_for_the_other_and_the_dead_one_is_reported(robot, lost, words):
    run = drive(robot=robot, change=lambda _, run: lost if run.seconds > 1 else {})
    assert run.arrived(within=16) and [words in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize(("robot", "sensor"), [(Robot(), "depth"), (PRESETS["jackal"], "ranges")])
@pytest.mark.parametrize("stamps", [{}, {"time": None, "now": None}])
def test_a_frozen_sensor_stops_it_with_or_without_stamps(robot, sensor, stamps):
    kept = {}

    def frozen(given, run):
        if not 1 < run.seconds < 6:
            kept[sensor] = given[sensor]
        return kept | stamps

    rate = round(1 / robot.period)
    run = drive(robot=robot, change=frozen, rate=rate)
    assert all("is frozen" in stop for stop in run.stops[2 * rate : 6 * rate]) and run.arrived()


def test_a_bare_floor_that_always_looks_the_same_is_not_frozen():
    run = drive(walls((40, -1), (40, 1)), goal=(8, 3))
    assert run.arrived(within=14) and set(run.stops) == {None, "arrived"}


@pytest.mark.parametrize("left_out", [(), ("now",)])
def test_a_fresh_frame_may_be_given_again(left_out):
    kept = {}

    def slow_camera(given, run):
        if len(run.decisions) % 5 == 0:
            kept.update({name: given[name] for name in ("depth", "pose", "time")})
        return kept | dict.fromkeys(left_out)

    run = drive(change=slow_camera, rate=30)
    assert run.arrived(within=16) and set(run.stops[5:]) == {None, "arrived"}


@pytest.mark.parametrize(
    "velocity", [lambda run: (0, 0), lambda run: (-run.speed, 0), lambda run: (0.3 * run.speed, 0)]
)
def test_a_velocity_that_contradicts_the_poses_is_named_and_not_used(velocity):
    run = drive(change=lambda _, run: {"velocity": velocity(run)})
    assert run.arrived(within=17) and ["contradicts the poses" in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize(
    "robot",
    [
        PRESETS["jackal"],
        PRESETS["turtlebot4"],
        Robot(camera=None, lidar=Lidar(height=0.3, x=0.1, y=-0.05, yaw=90, fov=360, beams=500)),
        Robot(camera=None, lidar=Lidar(x=0.15, yaw=20, fov=180, beams=181)),
    ],
)
def test_any_lidar_will_do_though_it_sees_the_body_and_misses_beams(robot):
    def worn(given, run):
        rng, ranges = np.random.default_rng(len(run.decisions)), given["ranges"]
        ranges[rng.random(len(ranges)) < 0.05] = 0
        ranges[10:14] = 0.06 if robot.lidar.near < 0.06 and robot.lidar.fov > 180 else 0
        kept = np.linspace(0, len(ranges) - 1, len(ranges) - rng.integers(3))
        return {"ranges": ranges[np.rint(kept).astype(int)]}

    assert drive(FLAT, robot, change=worn, rate=1 / robot.period, seconds=60).arrived(within=13 / robot.max_speed + 3)


@pytest.mark.parametrize("value", [-np.inf, 0.08])
def test_a_covered_lidar_is_blind(value):
    run = drive(robot=PRESETS["jackal"], change=lambda *_: {"ranges": np.full(720, value)}, seconds=2)
    assert run.driven == 0 and all("lidar is blind" in stop for stop in run.stops)


@pytest.mark.parametrize("reading", [lambda ranges: ranges, lambda ranges: 0, lambda ranges: -np.inf])
def test_a_lidars_least_range_is_not_taken_to_be_free(reading):
    def limited(given, run):
        return {"ranges": np.where(given["ranges"] < 0.4, reading(given["ranges"]), given["ranges"])}

    assert drive(
        robot=Robot(camera=None, lidar=Lidar(near=0.4, beams=360)), start=(3.7, 1, 0), change=limited
    ).arrived()


def test_a_frozen_frame_of_an_open_corridor_is_noticed_at_once():
    kept, rng = {}, np.random.default_rng(0)

    def frozen(given, run):
        if run.seconds < 3:
            kept["depth"] = given["depth"] + rng.normal(0, 0.003, (72, 128))
        return kept

    assert "is frozen" in drive(block(-1, 30, -1, 1), goal=(25, 0), change=frozen, seconds=3.7).stops[-1]


@pytest.mark.parametrize(
    ("rows", "columns", "value"), [(slice(62, None), slice(40, 88), 0.15), (slice(None), slice(13), 0)]
)
def test_its_own_nose_or_a_stereo_cameras_empty_band_is_no_obstacle(rows, columns, value):
    def covered(given, run):
        given["depth"][rows, columns] = value

    assert drive(change=covered).arrived(within=16)


def test_a_false_beam_is_not_confirmed_by_the_same_scan_again():
    kept = {}

    def slow_lidar(given, run):
        if len(run.decisions) % 3 == 0:
            rng = np.random.default_rng(len(run.decisions))
            given["ranges"][rng.integers(720, size=4)] = rng.uniform(0.5, 3, 4)
            kept.update({name: given[name] for name in ("ranges", "pose", "time")})
        return kept

    assert drive(robot=PRESETS["jackal"], change=slow_lidar, rate=30).arrived(within=10)
