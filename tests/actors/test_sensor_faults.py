"""Each fault of `Conditions` has its documented size, measured on what the robot is given."""

import math
from dataclasses import fields, replace

import numpy as np
import pytest
from support import box, floor_of

from navol.actors.conditions import Conditions
from navol.actors.rollout import Rollout
from navol.actors.rules import Rules
from navol.planner.episodes import Episode
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot
from navol.runtime.pipeline import Pipeline
from navol.types import ALL_DEPTH, Horizon, Plan, Sensors

OFF = Conditions(**{field.name: 0 for field in fields(Conditions)} | {"share": 1})
OPEN, WALL = floor_of(size=20), floor_of(box(2.1, 0, 0.2, 9, top=4))
TWO_CAMERAS = Robot(more_cameras=(Camera(),))


@pytest.fixture(autouse=True)
def no_pipeline(monkeypatch):
    """`Rollout.observe` then gives the readings themselves."""
    monkeypatch.setattr(Pipeline, "observe", lambda _, readings: readings)


def rollout_of(floor, robot=TWO_CAMERAS, count=100, sensors=ALL_DEPTH, seed=0, rules=Rules(), base=OFF, **levels):
    episodes = iter([Episode(floor, (0, 0, 0), (-4.0, 0.0), 4.0)] * 50 * count)
    conditions = replace(base, **levels)
    return Rollout(episodes, robot, sensors, Horizon(), count, rules=rules, conditions=conditions, seed=seed)


def drive(rollout, command, steps=1):
    for _ in range(steps):
        for slot in rollout.step(np.full((rollout.count, 2), command, float)):
            rollout.begin(slot)
    return rollout.observe()


def slopes(intrinsics, shape):
    fx, fy, cx, cy = intrinsics
    rows, columns = np.indices(shape) + 0.5
    return (cx - columns) / fx, (cy - rows) / fy


def measured_mounts(frames, intrinsics):
    """Each camera's height, pitch and roll (N, 3), in metres and degrees, from the plane that it sees."""
    left, up = slopes(intrinsics, frames.shape[1:])
    mounts = []
    for depth in frames:
        points = (np.stack([np.ones_like(up), left, up], axis=2) * depth[..., None])[depth > 0]
        normal = np.linalg.lstsq(points, -np.ones(len(points)))[0]
        height = 1 / np.linalg.norm(normal)
        mounts.append((height, -math.degrees(math.asin(normal[0] * height)), math.degrees(math.atan2(*normal[1:]))))
    return np.array(mounts)


def test_each_camera_has_its_own_mount_errors_and_the_robot_is_not_told():
    seen = rollout_of(OPEN, tilt_error=3, height_error=0.05).observe()
    main, other = (measured_mounts(d, seen.intrinsics[0]) - (0.45, 0, 0) for d in (seen.depth, *seen.more_depth))
    for errors in (main, other):
        assert errors.max(0) == pytest.approx([0.05, 3, 3], rel=0.1)
        assert errors.min(0) == pytest.approx([-0.05, -3, -3], rel=0.1)
    assert np.abs(np.corrcoef(main.T, other.T) - np.eye(6)).max() < 0.35
    assert (seen.mount == (0.45, 0)).all()


def test_a_pitch_offset_has_one_size_and_either_sign():
    seen = rollout_of(OPEN, count=20, pitch_offset=7).observe()
    for depth in (seen.depth, *seen.more_depth):
        assert set(measured_mounts(depth, seen.intrinsics[0])[:, 1].round(2)) == {-7, 7}


def test_rocking_tilts_all_sensors_together_at_one_to_three_hertz():
    rollout = rollout_of(OPEN, replace(TWO_CAMERAS, period=0.05, lidar=Lidar(height=0.1)), 20, rocking=2)
    steps = [drive(rollout, (0, 0)) for _ in range(40)]
    tilts = np.array([measured_mounts(seen.depth, seen.intrinsics[0])[:, 1:] for seen in steps])
    assert 1.8 < np.abs(tilts).max() < 2.001 and np.abs(tilts).max(0).min() < 0.5
    hertz = np.abs(np.fft.rfft(tilts, axis=0)).argmax(0) / 2
    assert (hertz.min(), hertz.max()) == (1, 3)
    assert all((seen.depth == seen.more_depth[0]).all() for seen in steps)
    ahead, down = np.array([seen.ranges[:, 90] for seen in steps]), tilts[..., 0] > 1
    assert ahead[down] == pytest.approx(0.1 / np.sin(np.radians(tilts[down, 0])), rel=0.02)
    assert np.isposinf(ahead[tilts[..., 0] < 0]).all()


def test_false_pixels_have_their_share_and_their_depths():
    true, seen = rollout_of(WALL).observe().depth, rollout_of(WALL, false_pixels=0.004).observe().depth
    assert (seen != true).mean() == pytest.approx(0.004, rel=0.12)
    assert np.quantile(seen[seen != true], [0, 0.5, 1]) == pytest.approx([0.3, 2.15, 4], abs=0.15)
    assert (rollout_of(WALL, count=1, false_pixels=1).observe().depth != true[0]).all()


def test_mixed_pixels_lie_between_the_two_sides_of_a_jump_and_nowhere_else():
    floor, robot = (
        floor_of(box(2.1, 0, 0.2, 9, top=4), box(1.05, 0, 0.1, 0.6, 1.3, 1.7)),
        Robot(camera=Camera(height=1.5)),
    )
    true, seen = (rollout_of(floor, robot, mixed_pixels=share).observe().depth for share in (0, 0.5))
    beside, above = (sum(abs(true[0] - np.roll(true[0], by, axis)) > 0.3 for by in (-1, 1)) > 0 for axis in (1, 0))
    mixed = seen != true
    assert not mixed[:, ~(beside | above)].any()
    assert [mixed[:, beside].mean(), mixed[:, above].mean()] == pytest.approx([0.5, 0.5], abs=0.03)
    assert np.quantile(seen[mixed], [0, 0.25, 0.5, 1]) == pytest.approx([1, 1.25, 1.5, 2], abs=0.03)


def test_the_minimum_range_is_drawn_for_each_episode():
    rollout = rollout_of(floor_of(box(0.4, 0, 0.2, 9)), count=200, minimum_range=0.4)
    blind = ~rollout.observe().depth.any((1, 2))
    assert blind.mean() == pytest.approx(0.25, abs=0.08)
    assert (~drive(rollout, (0, 0)).depth.any((1, 2)) == blind).all()


def test_floor_holes_stay_in_place_in_the_world_and_spare_the_walls():
    robot, sensors = Robot(camera=Camera(height=2, pitch=60, far=20)), Sensors(80, 64, depth=True)
    rollout = rollout_of(OPEN, robot, sensors=sensors, floor_holes=0.2, tilt_error=3)
    assert (rollout.observe().depth == 0).mean() == pytest.approx(0.2, abs=0.03)

    def holes(rollout):
        """By 5 cm cell of the floor, whether it gives no depth."""
        seen, true = rollout.observe(), rollout.simulator.observe(rollout.active).depth[0]
        left, up = slopes(seen.intrinsics[0], true.shape)
        x, y, yaw = rollout.simulator.poses[0]
        places = complex(x, y) + true * (0.5 + math.sin(math.pi / 3) * up + 1j * left) * np.exp(1j * yaw)
        return dict(zip((places * 20).round().ravel(), seen.depth[0].ravel() == 0, strict=True))

    def agreement(first, second):
        return np.mean([second[cell] for cell, hole in first.items() if hole and cell in second])

    rollout = rollout_of(OPEN, robot, 1, sensors, floor_holes=0.3)
    first = holes(rollout)
    drive(rollout, (0.6, 0.5), 7)
    assert rollout.simulator.poses[0, 0] > 0.5 and agreement(first, holes(rollout)) > 0.9
    rollout.begin(0)
    assert agreement(first, holes(rollout)) < 0.6
    depth = rollout_of(WALL, floor_holes=1).observe().depth
    assert depth[:, :20].all() and not depth[:, 24:].any()


def test_the_robot_is_told_its_delay_with_an_error():
    robot = Robot(delay=0.05, period=0.05)
    rollout = rollout_of(OPEN, robot, sensors=Sensors(), command_delay=0.3)
    told = rollout.observe().delay
    waited = 0.05 * sum(drive(rollout, (0.5, 0)).velocity[:, 0] == 0 for _ in range(10))
    assert told == pytest.approx(waited, abs=0.04) and (told.min(), told.max()) == pytest.approx((0.05, 0.35), abs=0.02)
    told = rollout_of(OPEN, robot, sensors=Sensors(), delay_error=0.1).observe().delay
    assert told.min() == 0 and 0.14 < told.max() <= 0.15
    assert (rollout_of(OPEN, robot, base=Conditions(), share=0).observe().delay == 0.05).all()


def test_frames_are_dropped_for_each_camera_by_itself_in_depth_and_colour():
    sensors = Sensors(8, 8, depth=True, colour=True, more_cameras=True)
    seen = rollout_of(WALL, count=400, sensors=sensors, dropped_frames=0.2).observe()
    main, colour, other = (~f.reshape(400, -1).any(1) for f in (seen.depth, seen.rgb, *seen.more_depth))
    assert (main == colour).all()
    assert [main.mean(), other.mean(), (main & other).mean()] == pytest.approx([0.2, 0.2, 0.04], abs=0.05)


def test_a_repeated_frame_is_the_last_one_exactly_and_never_that_of_another_episode():
    sensors = Sensors(8, 8, depth=True, colour=True)
    rollout = rollout_of(WALL, count=400, sensors=sensors, repeated_frames=0.3, depth_noise=0.004, lighting=0.4)
    before, after = drive(rollout, (0.8, 1.5), 3), drive(rollout, (0.8, 1.5))
    repeated = (before.depth == after.depth).all((1, 2))
    assert repeated.mean() == pytest.approx(0.3, abs=0.06) and (before.goal != after.goal).all()
    assert ((before.rgb == after.rgb).all((1, 2, 3)) == repeated).all()
    rollout = rollout_of(WALL, count=4, rules=Rules(seconds=0.4), repeated_frames=1, depth_noise=0.004)
    first, second, third = rollout.observe().depth, drive(rollout, (0, 0)).depth, drive(rollout, (0, 0)).depth
    assert (first == second).all() and (second != third).any((1, 2)).all()


@pytest.mark.parametrize(("name", "widest"), [("standard", (0.048, 0.09)), ("jackal", (0.05, 0.1))])
def test_commands_within_the_dead_band_move_nothing(name, widest):
    def moved(share):
        rollout = rollout_of(OPEN, PRESETS[name], sensors=Sensors(), dead_band=0.06)
        return drive(rollout, share * np.array(widest) * (1, -1), 3).velocity != 0

    assert moved(1.001).all() and not moved(0.9).all(0).any()
    assert 0.03 < moved(0.2).mean() < 0.3


@pytest.mark.parametrize("speed", [0.3, -0.3])
def test_slipping_wheels_count_motion_that_contact_prevented(speed):
    floor = floor_of(box(0.6, 0, 0.2, 9), box(-0.6, 0, 0.2, 9))
    rollout = rollout_of(floor, Robot(max_reverse_speed=0.3), sensors=Sensors(), wheel_slip=1)
    assert drive(rollout, (speed, 0), 3).pose == pytest.approx(rollout.simulator.poses) and not rollout.touching.any()
    before = drive(rollout, (speed, 0), 20).pose[:, 0].copy()
    seen = drive(rollout, (speed, 0))
    shares = (seen.pose[:, 0] - before) / (speed * 0.2)
    assert rollout.touching.all() and np.quantile(shares, [0, 0.5, 1]) == pytest.approx([0, 0.5, 1], abs=0.12)
    assert seen.velocity[:, 0] == pytest.approx(shares * speed, abs=0.02)


def test_a_lidar_sees_its_own_body_in_a_few_fixed_sectors():
    lidar = Lidar(beams=720, fov=270, x=0.1, yaw=30)
    rollout = rollout_of(OPEN, replace(PRESETS["jackal"], lidar=lidar), body_returns=4, depth_noise=0.004)
    ranges = rollout.observe().ranges
    assert (drive(rollout, (1, 1), 3).ranges == ranges).all()
    hit = np.isfinite(ranges)
    assert set((np.diff(hit.astype(int), prepend=0) == 1).sum(1)) == {0, 1, 2, 3, 4} and hit.mean(1).max() < 21 / 270
    points = 0.1 + ranges[hit] * np.exp(1j * (lidar.angles(720)[np.nonzero(hit)[1]] + math.radians(30)))
    assert 0.2 < abs(points.real).max() < 0.254 and 0.17 < abs(points.imag).max() < 0.215


def test_missing_beams_are_zero_and_beams_that_hit_nothing_are_infinite():
    ranges = rollout_of(WALL, PRESETS["jackal"], missing_beams=0.03, depth_noise=0.004).observe().ranges
    assert (ranges == 0).mean() == pytest.approx(0.03, rel=0.1)
    ahead, aside = ranges[:, 355:365], ranges[:, :100]
    assert np.isposinf(aside[aside != 0]).all()
    assert (ahead[ahead > 0].mean(), ahead[ahead > 0].std()) == pytest.approx((2, 0.01), abs=0.002)


def everything(rollout):
    seen = [drive(rollout, (0.04, 0.08), 2) for _ in range(3)][-1]
    return [seen.depth, *seen.more_depth, seen.ranges, seen.pose, seen.velocity, seen.goal, seen.delay]


def test_a_seed_repeats_the_faults_and_undisturbed_episodes_have_none():
    robot = replace(TWO_CAMERAS, lidar=Lidar())
    first, again, other = (everything(rollout_of(WALL, robot, 40, seed=s, base=Conditions())) for s in (1, 1, 2))
    assert all((a == b).all() and (a != c).any() for a, b, c in zip(first, again, other, strict=True))
    exact = everything(rollout_of(WALL, robot, 40, share=0))
    undisturbed = (first[-2] == exact[-2]).all(1)
    assert 10 < undisturbed.sum() < 30
    assert all((a[undisturbed] == b[undisturbed]).all() for a, b in zip(first, exact, strict=True))
    assert all((a == b).all() for a, b in zip(everything(rollout_of(WALL, robot, 40)), exact, strict=True))


@pytest.mark.parametrize("more_cameras", [False, True])
def test_a_lidar_is_read_whichever_cameras_are(more_cameras):
    robot, sensors = replace(PRESETS["around"], lidar=Lidar()), Sensors(8, 8, more_cameras=more_cameras, lidar=True)
    seen = rollout_of(WALL, robot, 2, sensors, depth_noise=0.004).observe()
    assert seen.depth is None and len(seen.more_depth) == 3 * more_cameras
    assert seen.ranges[:, 90] == pytest.approx(2, abs=0.05) and seen.tolerance == 0.1


def test_each_step_records_its_commands_once(monkeypatch):
    recorded = []
    monkeypatch.undo()
    monkeypatch.setattr(Pipeline, "record", lambda _, commands: recorded.append(commands))
    rollout = rollout_of(OPEN, count=1)
    rollout.observe()
    rollout.advance(Plan.of(0.2 * np.arange(1, 13)[None, :, None] * [1, 0]))
    assert len(recorded) == 1
    rollout.step(np.array([[0.3, 0.1]]))
    assert len(recorded) == 2 and (recorded[1] == (0.3, 0.1)).all()
