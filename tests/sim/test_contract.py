"""What every simulator must do. Isaac Lab takes part where it is installed."""

import math
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from support import box, floor_of, room

from navol.actors.backend import Backend
from navol.robot.bumper import Bumper
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import Robot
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
    def begin(floor, *poses, mounts=None, robot=None):
        simulator = Backend(request.param).new_simulator(robot or Robot(), SENSORS, len(poses))
        for slot, pose in enumerate(poses):
            simulator.reset(slot, floor, pose, mounts[slot] if mounts else LEVEL)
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
    "robot", [Robot(), Robot(Footprint(height=1.4, length=1.0, width=0.7), 1.2, 0.7, period=0.15, delay=0.1)]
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
    depth, _, _, (left, back, *faces) = simulate(floor, (0, 0, math.pi / 2), robot=robot).observe(np.ones(1, bool))
    assert [frame[0, 5, 8] for frame in (depth, left, back)] == pytest.approx([2.85, 1.9, 3.8], abs=2e-3)
    ranges = robot.lidar.to_ranges(np.concatenate(faces, axis=1))[0]
    assert ranges[[0, 16, 32, 48, 44]] == pytest.approx([4, 1, 3, 2, 2 / math.cos(math.pi / 8)], abs=0.02)


def test_a_box_touches_with_its_nose_and_a_bumper_stops_it_short(simulate):
    for bumper, gap in ((None, 0.0), (Bumper(0.15), 0.15)):
        robot = Robot(Footprint(length=1.0, width=0.4), bumper=bumper)
        simulator = simulate(floor_of(box(2.1, 0, 0.2, 9), length=1.0, width=0.4), (0, 0, 0), robot=robot)
        assert drive(simulator, [[0.8, 0]], 30)[0] == (bumper is None)
        assert simulator.poses[0, 0] == pytest.approx(1.5 - gap, abs=0.035)
