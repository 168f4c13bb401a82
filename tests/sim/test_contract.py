"""What every simulator must do. Isaac Lab takes part where it is installed."""

import math
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import box, floor_of, room

from navol.actors.backend import Backend
from navol.robot.bumper import Bumper
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot
from navol.scenes.floor import Floor
from navol.scenes.scene import join, painted
from navol.sim.motion import Motion
from navol.sim.simulator import Randomization
from navol.types import Footprint, Sensors

LEVEL = (0.45, 0.0)
SENSORS = Sensors(16, 12, depth=True, colour=True, more_cameras=True, lidar=True)
QUAD = [[0, 1, 2], [0, 2, 3]]


@pytest.fixture(params=["embedded", "isaac"] if find_spec("isaaclab") else ["embedded"])
def simulate(request):
    def begin(floor, *poses, mounts=None, robot=None, randomizations=None):
        simulator = Backend(request.param).new_simulator(robot or Robot(), SENSORS, len(poses))
        for slot, pose in enumerate(poses):
            randomization = randomizations[slot] if randomizations else Randomization()
            simulator.reset(slot, floor, pose, mounts[slot] if mounts else LEVEL, randomization)
        return simulator

    return begin


def look(simulator):
    return simulator.observe(np.ones(len(simulator.poses), bool))[:2]


def drive(simulator, commands, steps):
    """Who touched something at any step."""
    return np.any([simulator.step(np.array(commands, float)) for _ in range(steps)], axis=0)


def test_depth_is_along_the_axis_for_each_robots_own_mount_and_zero_out_of_range(simulate):
    floor = floor_of(box(3.1, 0, 0.2, 19, top=5), size=20)
    floor = Floor(replace(floor.scene, triangles=floor.scene.triangles + np.float32([0, 0, 3]), floor_z=3), Footprint())
    mounts = [LEVEL, (1.2, 0.4), LEVEL]
    depth, _ = look(simulate(floor, (0, 0, 0), (1, 0, 0), (-4, 0, 0), mounts=mounts))
    rise = math.tan(math.radians(29)) * (1 - (2 * np.arange(12) + 1) / 12)
    for frame, distance, (height, pitch) in zip(depth, (3, 2, 7), mounts, strict=True):
        forward, down = math.cos(pitch) + math.sin(pitch) * rise, math.sin(pitch) - math.cos(pitch) * rise
        expected = np.minimum(distance / forward, np.where(down > 0, height / down, np.inf))
        np.testing.assert_allclose(frame, np.tile(expected * (expected <= 6), (16, 1)).T, atol=2e-3)


def test_left_is_left_in_depth_in_textures_and_in_corner_colours(simulate):
    corners = np.array([[2, 2, 0], [2, -2, 0], [2, -2, 2], [2, 2, 2]])
    quadrants = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
    uv, texture = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)[QUAD], quadrants.repeat(8, 0).repeat(8, 1)
    poster = replace(
        painted("", corners[QUAD], (255, 255, 0)), uv=uv, texture_of=np.zeros(2, "i4"), textures=(texture,)
    )
    blend = painted(
        "", -corners[QUAD] * [1, 1, -1], np.array([[255, 0, 0], [0, 0, 255], [0, 0, 255], [255, 0, 0]])[QUAD]
    )
    floor = Floor(join("", [room(box(-1, 3, 1, 0.2)), poster, blend]), Footprint())
    depth, rgb = look(simulate(floor, (0, 0, 0), (0, 0, math.pi), (0, 1, math.pi / 2), mounts=[(1.0, 0.0)] * 3))
    assert ((rgb[0, 3::5, 4::7] > 40) == (quadrants * [1, 1, 0] > 0)).all()
    red, _, blue = rgb[1, 5].astype(int).T
    assert (np.diff(red) < 0).all() and (np.diff(blue) > 0).all()
    assert depth[2, 5, 3] == pytest.approx(1.9, abs=2e-3) and depth[2, 5, 10] == 0


@pytest.mark.parametrize(
    "robot",
    [
        Robot(),
        Robot(Footprint(height=1.4, length=1.0, width=0.7), max_speed=1.2, max_turn_rate=0.7, period=0.15, delay=0.1),
    ],
)
def test_speed_and_turn_rate_follow_the_robots_response(simulate, robot):
    commands = np.array([[1, 0], [0, 0.6], [0.5, -0.5]]) * (robot.max_speed, robot.max_turn_rate)
    simulator, steps = simulate(floor_of(), *[(0, 0, 0)] * 3, robot=robot), round(3 / robot.period)
    assert not drive(simulator, commands, steps).any()
    model = Motion(robot, 3)
    for slot in range(3):
        model.reset(slot, floor_of(), (0, 0, 0), Randomization())
    speeds, turns = np.concatenate([model.advance(commands, collide=False)[0] for _ in range(steps)]).T
    yaws = turns.cumsum(1) * 3 / speeds.shape[1]
    places = 3 * (speeds * np.exp(1j * yaws)).mean(1)
    np.testing.assert_allclose(simulator.poses, np.column_stack([places.real, places.imag, yaws[:, -1]]), atol=0.04)
    np.testing.assert_allclose(simulator.velocities, commands, atol=0.015)
    assert simulator.poses[1, 2] > 0 > simulator.poses[2, 1]


def test_contact_is_with_whatever_lies_between_step_and_height_and_with_a_drop(simulate):
    sheet = np.array([[1, 3.5, 0], [1, 4.5, 0], [1, 4.5, 2], [1, 3.5, 2]])[QUAD]
    things = (
        box(1.5, 2, 1, 1, 0.5, 0.53),
        box(1.02, 0, 0.04, 0.04),
        box(1.5, -2, 1, 1, 0, 0.04),
        box(1.5, -2, 1, 1, 0.65, 1),
    )
    floor = Floor(join("", [room(*things), painted("", sheet, (9, 9, 9))]), Footprint())
    simulator = simulate(floor, (0, 4, 0), (2, 4, math.pi), (0, 2, 0), (0, 0, 0), (4, -4, 0), (0, -2, 0))
    assert drive(simulator, [[0.8, 0]] * 6, 20).tolist() == [True] * 5 + [False]
    np.testing.assert_allclose(simulator.poses[:, 0], [0.8, 1.2, 0.8, 0.8, 4.82, 2.9], atol=0.035)
    assert np.abs(simulator.velocities[:5, 0]).max() < 0.01


def test_a_robot_does_not_slide_along_a_wall_but_may_turn_and_leave(simulate):
    simulator = simulate(floor_of(box(0, 1, 9, 0.1)), (-3, 0.4, 0.5))
    assert drive(simulator, [[0.8, 0]], 10)[0]
    held = simulator.poses.copy()
    drive(simulator, [[0.8, 0]], 10)
    np.testing.assert_allclose(simulator.poses[:, :2], held[:, :2], atol=0.02)
    drive(simulator, [[0.8, -1]], 10)
    assert simulator.poses[0, 1] < 0.5


def test_the_first_frame_after_a_reset_shows_the_new_place_and_the_others_drive_on(simulate):
    near, far = floor_of(box(4, 0, 0.2, 9)), floor_of(box(4.5, 0, 0.2, 9))
    simulator = simulate(near, (-1, 0, 0), (-1, 0, 0))
    for floor, x, expected in ((near, 2, 1.9), (far, 2, 2.4), (near, 0, 3.9)):
        drive(simulator, [[0.8, 0]] * 2, 6)
        before = simulator.poses[0].copy()
        simulator.reset(1, floor, (x, 0, 0), LEVEL)
        assert look(simulator)[0][:, 5, 8] == pytest.approx([3.9 - before[0], expected], abs=5e-3)
        assert not simulator.velocities[1].any() and (simulator.poses[0] == before).all()
    assert simulator.poses[0, 0] == pytest.approx(1.6, abs=0.03)


def test_other_cameras_and_the_lidar_look_from_their_mounts(simulate):
    robot = Robot(
        camera=Camera(x=0.15), more_cameras=(Camera(y=0.1, yaw=90), Camera(x=-0.2, yaw=180)), lidar=Lidar(beams=64)
    )
    floor = floor_of(box(0, 3.1, 9, 0.2), box(-2.1, 0, 0.2, 9), box(0, -4.1, 9, 0.2), box(1.1, 0, 0.2, 2, 0, 0.3))
    depth, _, _, (left, back, *faces), _ = simulate(floor, (0, 0, math.pi / 2), robot=robot).observe(np.ones(1, bool))
    assert [frame[0, 5, 8] for frame in (depth, left, back)] == pytest.approx([2.85, 1.9, 3.8], abs=2e-3)
    ranges = robot.lidar.to_ranges(np.concatenate(faces, axis=1))[0]
    assert ranges[[0, 16, 32, 48, 44]] == pytest.approx([4, 1, 3, 2, 2 / math.cos(math.pi / 8)], abs=0.02)


def test_a_box_touches_with_its_nose_and_a_bumper_stops_it_short(simulate):
    for bumper, gap in ((None, 0.0), (Bumper(0.15), 0.15)):
        robot = Robot(Footprint(length=1.0, width=0.4), bumper=bumper)
        simulator = simulate(floor_of(box(2.1, 0, 0.2, 9), length=1.0, width=0.4), (0, 0, 0), robot=robot)
        assert drive(simulator, [[0.8, 0]], 30)[0] == (bumper is None)
        assert simulator.poses[0, 0] == pytest.approx(1.5 - gap, abs=0.035)


def corner_depth(camera, shape, height, yaw, pitch, roll):
    """What a camera above the origin sees of the floor and of a wall at x = 3."""
    fx, fy, cx, cy = camera.intrinsics(shape[1], shape[0])
    rows, columns = np.indices(shape).reshape(2, -1) + 0.5
    rays = np.column_stack([np.ones(len(rows)), (cx - columns) / fx, (cy - rows) / fy])
    ahead, _, up = Rotation.from_euler("ZYX", [yaw, pitch, roll]).apply(rays).T
    depth = 1 / np.maximum(np.maximum(ahead / 3, -up / height), 1e-9)
    return (depth * (depth <= camera.far)).reshape(shape)


def test_each_camera_has_its_stated_roll_and_its_own_mount_errors(simulate):
    robot = Robot(camera=Camera(roll=10), more_cameras=(Camera(height=0.6, pitch=10, yaw=10),))
    errors = Randomization(mount_errors=((0.05, 0.04, -0.3), (-0.1, -0.05, 0.2)))
    floor, ten = floor_of(box(3.1, 0, 0.2, 19, top=5), size=20), math.radians(10)
    simulator = simulate(floor, (0, 0, 0), (0, 0, 0), robot=robot, randomizations=[Randomization(), errors])
    main, _, _, (other,), _ = simulator.observe(np.ones(2, bool))
    eyes = (0.45, 0, 0, ten), (0.5, 0, 0.04, ten - 0.3), (0.6, ten, ten, 0), (0.5, ten, ten - 0.05, 0.2)
    for frame, eye in zip([*main, *other], eyes, strict=True):
        np.testing.assert_allclose(frame, corner_depth(Camera(), frame.shape, *eye), atol=3e-3)
    assert main[0, -1, 0] > main[0, -1, -1]  # Its left side is raised, so the floor is further away there.


def test_rocking_tilts_the_camera_and_the_lidar_as_time_passes(simulate):
    robot, rocking = Robot(lidar=Lidar(height=0.1)), ((0.06, 1.25, 0.0), (0.08, 2.5, math.pi / 2))
    floor = floor_of(box(3.1, 0, 0.2, 19, top=5), size=20)
    simulator = simulate(floor, (0, 0, 0), robot=robot, randomizations=[Randomization(rocking=rocking)])
    for pitch, roll in ((0, 0.08), (0.06, -0.08)):
        depth, _, _, faces, _ = simulator.observe(np.ones(1, bool))
        np.testing.assert_allclose(depth[0], corner_depth(Camera(), (12, 16), 0.45, 0, pitch, roll), rtol=0.01)
        _, right, ahead, left = robot.lidar.to_ranges(np.concatenate(faces, axis=1))[0, ::45]
        assert ahead == pytest.approx(0.1 / pitch if pitch else 3, rel=0.04)
        assert ((right, left) if roll > 0 else (left, right)) == pytest.approx((0.1 / 0.08, math.inf), rel=0.04)
        simulator.step(np.zeros((1, 2)))


def test_a_robot_with_no_camera_gives_only_its_lidar_which_may_be_anywhere(simulate):
    lidar = Lidar(height=0.3, beams=271, fov=270, x=0.1, y=-0.05, yaw=90)
    floor = floor_of(box(0, 3.1, 9, 0.2), box(-2.1, 0, 0.2, 9), box(1.1, 0, 0.2, 2), box(0, -1, 9, 0.2, 0, 0.25))
    frames = simulate(floor, (0, 0, 0), robot=Robot(camera=None, lidar=lidar)).observe(np.ones(1, bool))
    assert frames.depth is None and frames.rgb is None and frames.intrinsics.shape == (1, 4)
    ranges = lidar.to_ranges(np.concatenate(frames.others, axis=1))[0]
    assert ranges[[45, 135, 225, 0]] == pytest.approx([0.9, 3.05, 2.1, 0.9 * math.sqrt(2)], abs=0.01)


def test_a_robot_reverses_only_as_fast_as_it_may_and_meets_what_is_behind_it(simulate):
    floor = floor_of(box(-1.1, 0, 0.2, 2), box(1.1, 0, 0.2, 2))
    simulator = simulate(floor, (0, 3, 0), (0, 0, 0), robot=Robot(max_reverse_speed=0.3))
    assert drive(simulator, [[-0.8, 0], [-0.3, 0]], 20).tolist() == [False, True]
    np.testing.assert_allclose(simulator.velocities[:, 0], [-0.3, 0], atol=0.015)
    assert simulator.poses[1, 0] == pytest.approx(-0.8, abs=0.035)
    assert drive(simulator, [[0, 0], [0.8, 0]], 15)[1] and simulator.poses[1, 0] == pytest.approx(0.8, abs=0.035)
    drive(simulator, [[0, 0], [-0.3, 0]], 10)
    assert simulator.poses[1, 0] < 0.45
    forward_only = simulate(floor, (0, 0, 0))
    drive(forward_only, [[-0.3, 0]], 5)
    assert forward_only.poses[0, 0] == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("name", ["turtlebot4", "jackal"])
def test_a_preset_reaches_its_top_speeds_and_stops_at_a_thin_wall(simulate, name):
    robot = PRESETS[name]
    floor = Floor(room(box(1.5, 0, 0.02, 2), size=20), robot.footprint)
    simulator = simulate(floor, (-5, 3, 0), (-5, -3, 0), (1.5 - 2 * robot.max_speed, 0, 0), robot=robot)
    commands = np.array([[1, 0], [0, 1], [1, 0]]) * (robot.max_speed, robot.max_turn_rate)
    assert drive(simulator, commands, round(3 / robot.period)).tolist() == [False, False, True]
    np.testing.assert_allclose(simulator.velocities, commands * [[1], [1], [0]], atol=0.04)
    assert simulator.poses[2, 0] == pytest.approx(1.49 - robot.footprint.half_length, abs=0.035)
