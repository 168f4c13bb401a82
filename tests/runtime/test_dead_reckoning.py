"""Driving with no odometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wall_world import block, drive

from navol.frames import to_robot
from navol.robot.settings import Robot
from navol.runtime.dead_reckoning import DeadReckoning
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.types import Horizon


def reckoned(goals, views=lambda step: 1.0):
    """The observations of a robot that is told to stand still, and whose goal moves thus."""
    pipeline, reckoning = Pipeline(Robot(), Horizon(), 1), DeadReckoning(Robot(), 1, 8)
    for step, goal in enumerate(goals):
        yield reckoning.complete(pipeline.observe(Readings(np.array([goal], float))), np.full((1, 8), views(step)))
        pipeline.record(np.zeros((1, 2)))


@given(st.floats(0, 0.8), st.floats(-0.3, 0.3), st.floats(6, 15), st.floats(-2, 2))
def test_the_goal_gives_the_pose_whatever_was_commanded(speed, turn_rate, ahead, aside):
    yaws = turn_rate * 0.2 * np.arange(11)
    places = np.append(0, speed * 0.2 * np.exp(0.5j * (yaws[1:] + yaws[:-1]))).cumsum()
    poses = np.column_stack([places.real, places.imag, yaws])
    *_, last = reckoned(to_robot(poses, np.tile([ahead, aside], (11, 1))))
    assert last.odometry.all() and last.pose[0] == pytest.approx(poses[-1], abs=0.02)
    assert last.velocity[0] == pytest.approx((speed, turn_rate), abs=0.02)


def test_a_new_goal_moves_nothing_and_keeps_the_map():
    *_, last = seen = list(reckoned([(5, 0)] * 3 + [(-2, 7)] * 3))
    assert not last.pose.any() and last.odometry.all() and not any(each.first.any() for each in seen[1:])


def test_a_goal_that_is_carried_along_or_keeps_jumping_gives_no_pose():
    assert not list(reckoned([(5, 0)] * 6, lambda step: 3 - 0.1 * step))[-1].odometry.any()
    assert not list(reckoned([(5, 0), (2, 0)] * 6))[-1].odometry.any()


def test_it_remembers_its_way_out_of_a_dead_end():
    scene = [*block(-3, 7, -4, 4), *block(2, 2.1, -2, 2), *block(0, 2, -2, -1.9), *block(0, 2, 1.9, 2)]
    assert drive(scene, start=(1, 0, 0), goal=(4, 0), change=lambda *_: {"pose": None}).arrived()
