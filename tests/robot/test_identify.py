from dataclasses import astuple, replace

import numpy as np
import pytest
from PIL import Image
from support import floor_of, navol

from navol.errors import NavolError
from navol.robot.drive_log import COLUMNS, DriveLog, read_log
from navol.robot.dynamics import Response
from navol.robot.identify import identify
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.sim.motion import Motion
from navol.sim.simulator import Randomization

HEAVY = Robot(
    max_speed=1.2, linear=Response(0.45, 0.3, 0.9, 0.8, 1.3), angular=Response(0.2, 0.35, 0.6, 2.5, 1.6), delay=0.1
)


def log_of(robot, seed, noise=0.02, effort=1.1, seconds=300, reverses=False):
    """Steps of random size and length, by the simulator's own motion, at 30 Hz."""
    rng, motion = np.random.default_rng(seed), Motion(replace(robot, period=0.2, bumper=None), 1)
    motion.reset(0, floor_of(size=1), (0, 0, 0), Randomization())
    levels = rng.choice([0, 0.25, 0.5, 1], (seconds, 2)) * rng.choice([1, -1], (seconds, 2)) ** [int(reverses), 1]
    commands = (effort * levels * (robot.max_speed, robot.max_turn_rate)).repeat(rng.integers(5, 12, seconds), 0)[
        : 5 * seconds
    ]
    velocities = np.concatenate([np.zeros((1, 2)), *(motion.advance(c[None], False)[0][:, 0] for c in commands)])[:-1]
    return DriveLog(np.arange(len(velocities)) / 30, commands.repeat(6, 0), rng.normal(velocities, noise))


def dynamics(robot):
    return [*astuple(robot.linear), *astuple(robot.angular), robot.max_speed, robot.max_turn_rate]


def save(path, log, header=COLUMNS, **form):
    np.savetxt(
        path, np.column_stack([log.times + 1.7e9, *log[1:]]), "%.4f", ",", header=",".join(header), comments="", **form
    )
    return path


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("robot", [PRESETS["around"], HEAVY])
def test_known_dynamics_are_recovered_from_a_noisy_log(robot, seed):
    fit = identify(log_of(robot, seed), Robot())
    reached = [k for k in range(12) if k not in (3, 4) or not fit.unreached]
    assert np.array(dynamics(fit.robot))[reached] == pytest.approx(np.array(dynamics(robot))[reached], rel=0.05)
    assert fit.robot.delay == pytest.approx(robot.delay, abs=0.015) and len(fit.unreached) <= 2


def test_limits_that_a_gentle_log_never_meets_are_named_and_left_alone():
    fit = identify(log_of(Robot(), 0, noise=0.005, effort=0.2), Robot(max_speed=0.6))
    assert len(fit.unreached) == 6 and fit.robot.max_speed == 0.6
    assert fit.robot.linear.speeding_time == pytest.approx(0.26, rel=0.05)


def test_the_command_writes_a_robot_that_loads_and_a_picture_and_replaces_nothing_unasked(tmp_path):
    names = ("Stamp", "cmd.v", "cmd.w", "odom.v", "odom.w")
    log = save(tmp_path / "cart.csv", DriveLog(*(column[::3] for column in log_of(HEAVY, 0, noise=0.01))), names)
    arguments = ("identify", log, "--robot", "go2", "--columns", *names)
    assert navol(*arguments).returncode == 0
    robot = load_robot(str(tmp_path / "cart.yaml"))
    assert dynamics(robot) == pytest.approx(dynamics(HEAVY), rel=0.05) and robot.footprint == PRESETS["go2"].footprint
    assert Image.open(tmp_path / "cart-fit.png").width > 500
    assert navol(*arguments).returncode == 0
    assert "is an input" in navol(*arguments, "--robot", tmp_path / "cart.yaml").stderr
    with (tmp_path / "cart.yaml").open("a") as file:
        file.write("# Measured on carpet.\n")
    assert "did not write it" in navol(*arguments, "--out", tmp_path / "cart.yaml").stderr
    assert "carpet" in (tmp_path / "cart.yaml").read_text()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda log: log._replace(times=log.times * 1000), "must be in seconds"),
        (lambda log: log._replace(times=log.times[::-1]), "line 3: time goes backwards"),
        (lambda log: log._replace(velocities=log.velocities * (1, 57.3)), "turn_rate reaches"),
        (lambda log: log._replace(velocities=log.velocities * (1, -1)), "angular velocity does not follow"),
        (lambda log: log._replace(commands=log.commands * (0, 1)), "linear command never changes"),
    ],
)
def test_a_log_that_will_not_do_is_refused_with_the_reason(tmp_path, spoil, complaint):
    with pytest.raises(NavolError, match=complaint):
        identify(read_log(save(tmp_path / "log.csv", spoil(log_of(Robot(), 0, seconds=30)))), Robot())


@pytest.mark.parametrize(("allowed", "fitted"), [(0.0, 0.0), (0.2, 0.2), (0.7, 0.4)])
def test_a_log_that_reverses_is_fitted_and_may_only_lower_the_reverse_speed(allowed, fitted):
    log = log_of(replace(HEAVY, max_reverse_speed=0.4), 0, seconds=150, reverses=True)
    robot = identify(log, Robot(max_reverse_speed=allowed)).robot
    assert dynamics(robot) == pytest.approx(dynamics(HEAVY), rel=0.05)
    assert robot.max_reverse_speed == pytest.approx(fitted, abs=0.01)


def test_a_fitted_robot_keeps_its_sensors_and_reverses_no_faster_than_it_drives(call, tmp_path):
    log = save(tmp_path / "slow.csv", log_of(Robot(max_speed=0.25), 0, noise=0.005, effort=1.5, seconds=60))
    assert call("identify", log, "--robot", "jackal")[0] == 0
    robot = load_robot(tmp_path / "slow.yaml")
    assert robot.camera is None and robot.lidar == PRESETS["jackal"].lidar
    assert robot.max_reverse_speed == robot.max_speed == pytest.approx(0.25, abs=0.01)
