import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import floor_of, steady

from navol.frames import to_robot
from navol.robot.dynamics import LINEAR, respond
from navol.robot.prediction import Predictor
from navol.robot.settings import Robot
from navol.robot.tracker import Tracker
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Horizon, Sensors


def test_the_response_matches_the_published_model():
    speed = acceleration = distance = 0.0
    seen = []
    for _ in range(30):
        speed, acceleration = respond(LINEAR.axis(0, 0.996), speed, acceleration, 0.996, 1 / 30)
        distance += speed / 30
        seen.append((speed, distance))
    assert np.allclose(seen[9::10], [(0.4807, 0.0760), (0.8998, 0.3224), (0.996, 0.6481)], atol=1e-4)


@given(st.integers(0, 2**32))
def test_commands_keep_to_the_limits_whatever_the_waypoints(seed):
    rng = np.random.default_rng(seed)
    waypoints = rng.normal(size=(16, 12, 2)) * rng.choice([0, 0.01, 1, 100], (16, 1, 1))
    velocities = rng.uniform([0, -1.5], [0.8, 1.5], (16, 2))
    commands = Tracker(Robot(), Horizon()).track(waypoints, steady(velocities))
    assert (commands >= [-1e-9, -1.5 - 1e-9]).all() and (commands <= [0.8 + 1e-9, 1.5 + 1e-9]).all()


def follow(curve, yaw, stride, steps=50, paced=True):
    """Track a curve of points 1 cm apart, with waypoints `stride` of them apart. Returns the errors and the speed."""
    simulator, tracker = EmbeddedSimulator(Robot(), Sensors(), 1), Tracker(Robot(), Horizon(paced=paced))
    simulator.reset(0, floor_of(size=30), (*curve[0], yaw), (0.45, 0))
    errors, predictor = [], Predictor(Robot(), 1)
    for now in Robot().period * np.arange(steps):
        distances = np.linalg.norm(curve - simulator.poses[0, :2], axis=1)
        errors.append(distances.min())
        ahead = curve[(distances.argmin() + stride * np.arange(1, 13)).clip(max=len(curve) - 1)]
        states = predictor.predict(simulator.velocities, now, now, np.zeros(1))
        commands = tracker.track(to_robot(simulator.poses, ahead[None]), states)
        predictor.record(commands, now)
        simulator.step(commands)
    return np.array(errors), simulator.velocities[0, 0]


@pytest.mark.parametrize("yaw", [0.0, 1.5, -2.0, np.pi])
def test_a_winding_path_is_followed_closely_from_any_heading(yaw):
    curve = (0.01 * np.exp(1j * np.sin(np.arange(1400) / 100))).cumsum().view(float).reshape(-1, 2)
    errors, speed = follow(curve, yaw, stride=20)
    assert errors.max() < 0.08 and speed > 0.7


def test_closer_waypoints_slow_the_robot_and_the_last_stops_it():
    line = np.column_stack([np.arange(1000) / 100, np.zeros(1000)])
    assert follow(line, 0.0, stride=10)[1] == pytest.approx(0.4, abs=0.03)
    errors, speed = follow(line[:200], 0.0, stride=20)
    assert errors[-1] < 0.05 and speed < 0.01


def test_an_unpaced_path_is_followed_at_top_speed_to_its_end():
    line = np.column_stack([np.arange(1000) / 100, np.zeros(1000)])
    assert follow(line, 0.0, stride=10, paced=False)[1] > 0.75
    errors, speed = follow(line[:200], 0.0, stride=10, paced=False)
    assert errors[-1] < 0.1 and speed < 0.01
