"""`pretrained` with only a webcam, in a world whose looks it was never trained on."""

from dataclasses import replace

import numpy as np
import pytest
from support import WEBCAM
from wall_world import FLAT, INTRINSICS, block, colour_frame, drive, seen_points, walls

from navol import Navigator, NavolError
from navol.policy.checkpoint import pretrained
from navol.robot.camera import Camera
from navol.robot.settings import PRESETS, Robot, load_robot

NOISE = np.random.default_rng(0)


def covered(level, noise):
    glow = np.linspace(0.7, 1, 640)[:, None] * level
    return lambda: (glow + NOISE.normal(0, noise, (360, 640, 3))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("camera", [Camera(depth=False), Camera(depth=False, height=0.3, pitch=12, x=0.1)])
@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_it_finds_the_door_and_goes_round_a_box(camera, engine):
    assert drive(robot=Robot(camera=camera), engine=engine).arrived(within=35)


@pytest.mark.parametrize("frame", [covered(0, 0), covered(4, 6), lambda: None])
def test_it_stands_still_in_the_dark_and_drives_on_when_it_can_see(frame):
    def change(given, run):
        if 2 <= run.seconds < 8:
            picture = frame()
            return {"rgb": None if picture is None else picture[::5, ::5]}

    run = drive(robot=WEBCAM, change=change, seconds=45)
    assert all("colour camera is blind" in stop for stop in run.stops[11:39]) and run.arrived()


def test_it_does_not_drive_with_a_finger_on_the_lens():
    navigator, frame = Navigator.load("pretrained", robot=WEBCAM), covered((150, 40, 30), 5)
    decisions = [navigator.step(rgb=frame(), goal=(3, 0), pose=(0, 0, 0)) for _ in range(50)]
    assert not any(decision.command[0] for decision in decisions)
    assert "blind" in decisions[0].stopped and "blind" in decisions[-1].stopped


def test_a_frozen_webcam_stops_it():
    picture = colour_frame(FLAT, WEBCAM.camera, 1 + 0j, 0)
    run = drive(robot=WEBCAM, change=lambda _, run: {"rgb": picture} if run.seconds > 2 else None, seconds=6)
    assert "colour camera is frozen" in run.stops[-1] and not run.contacts


@pytest.mark.parametrize("veer", [-0.02, 0, 0.02])
def test_a_webcam_learns_how_its_wheels_veer(veer):
    """The odometry turns by `veer` radians in each metre of a straight corridor with pillars."""
    pillars = [wall for x in range(2, 26, 2) for y in (-1.6, 1.3) for wall in block(x + y, x + y + 0.3, y, y + 0.3)]
    scene, pose = [*block(-1, 26, -2.5, 2.5), *pillars], np.zeros(3)
    navigator = Navigator.load("pretrained", robot=WEBCAM, intrinsics=INTRINSICS)
    for x in np.arange(0, 20, 0.15):
        navigator.step(rgb=colour_frame(scene, WEBCAM.camera, x + 0j, 0), goal=(3, 0), pose=pose)
        pose = pose + 0.15 * np.array([np.cos(pose[2]), np.sin(pose[2]), veer])
    assert abs(navigator._driver.map.occupancy.poses[0, 2]) < 0.12  # The odometry's heading is off by 0.4.


@pytest.mark.parametrize("error", [(3, -2), (-3, 0)])
def test_a_webcam_that_is_a_little_askew_still_finds_the_door(error):
    posts = [wall for x in (1, 2, 3, 5, 7) for y in (-2.9, 2.6) for wall in block(x, x + 0.2, y, y + 0.2)]
    run = drive([*FLAT, *posts], WEBCAM, error=lambda _: (0, *error), seconds=60)
    assert run.arrived() and not run.warnings


def test_a_webcam_that_is_far_askew_in_a_panelled_room_is_reported():
    navigator = Navigator.load("pretrained", robot=WEBCAM, intrinsics=INTRINSICS)
    with pytest.warns(UserWarning, match="upright edges show the camera at a pitch of about [567] "):
        for yaw in np.arange(0, 6.3, 0.3):
            x, y, z = seen_points(block(-2, 3, -2.5, 2), WEBCAM.camera, 0j, yaw, (0, 7, 0))
            grey = np.where(z < 1e-6, 90, 160 + 40 * (np.sin(4 * (x + y)) > 0))
            navigator.step(rgb=np.dstack([grey.astype(np.uint8)] * 3), goal=(1, 0), pose=(0, 0, yaw))


def test_a_webcam_notices_that_its_wheels_slip_against_what_it_cannot_see():
    def noisy(given, run):
        return {"rgb": (given["rgb"] + NOISE.normal(0, 3, given["rgb"].shape)).clip(0, 255).astype(np.uint8)}

    run = drive(block(-1, 6, -3, 3), WEBCAM, goal=(4, 0), glass=walls((2, -0.5), (2, 0.5)), slip=1, change=noisy)
    assert run.stops[-1] == "arrived" and 1 <= run.contacts <= 5


def test_colour_shows_a_lidar_robot_what_lies_under_its_scan():
    robot = replace(PRESETS["turtlebot4"], camera=replace(PRESETS["turtlebot4"].camera, depth=False))
    scene = [*block(-1, 5, -2, 2), *block(1.5, 1.8, -0.4, 0.4, top=0.15)]
    assert drive(scene, robot, goal=(3, 0)).arrived()
    assert drive(scene, robot, goal=(3, 0), seconds=10, change=lambda *_: {"rgb": None}).contacts


def test_a_robot_file_describes_a_webcam_and_what_cannot_use_one_says_so(tmp_path):
    (tmp_path / "robot.yaml").write_text("camera: {depth: false}")
    assert load_robot(tmp_path / "robot.yaml") == WEBCAM
    with pytest.raises(NavolError, match="depth: false"):
        Navigator.load("pretrained", robot=WEBCAM).step(depth=np.ones((8, 8)), goal=(1, 0))
    with pytest.raises(NavolError, match="not those of a frame of 640 x 360"):
        Navigator.load("pretrained", robot=WEBCAM, intrinsics=INTRINSICS).step(rgb=covered(9, 9)(), goal=(1, 0))
    with pytest.raises(NavolError, match="perception: true"):
        Navigator(pretrained().adapted(WEBCAM, {"perception": False}), engine="torch")
