"""Odometry that veers, in a world that is not navol's."""

import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wall_world import INTRINSICS, block, cast, depth_frame, laser_scan

from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.scan_matching import match_views
from navol.robot.camera import Camera
from navol.robot.settings import PRESETS
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.types import Horizon

ROOM = [*block(-4, 4, -1.5, 6), *block(-0.5, 0.5, 1.5, 2.5), *block(3, 4, 4, 5), *block(-4, -3.2, 0, 1)]


def view_from(place, yaw, scene=ROOM):
    bearings = np.linspace(-0.8, 0.8, 64)
    return np.column_stack([cast(scene, place, 0.3, np.exp(1j * (yaw + bearings)), np.zeros(64)), bearings])


@given(yaw=st.floats(-3, 3), turn=st.floats(-0.4, 0.4), error=st.floats(-0.03, 0.03))
def test_two_views_give_the_turn_between_them(yaw, turn, error):
    start = 2 + 0.3j
    later = view_from(start + 0.4 * cmath.exp(1j * yaw), yaw + turn)
    pose, variances = match_views(view_from(start, yaw), later, (0.41, 0.0, turn + error))
    assert pose[2] == pytest.approx(turn, abs=0.01) and variances[2] < 0.02**2


def test_views_with_nothing_in_common_say_nothing():
    pose, variances = match_views(view_from(0j, 0.0), view_from(0j, 0.0, block(-1, 1, -1, 1)), (0.1, 0.0, 0.0))
    assert pose == (0.1, 0, 0) and min(variances) == math.inf


def heading_error(robot, veer, turn_scale, calibrated=True):
    """Radians by which the map has turned after three laps of the room, which are 38 m."""
    memory, pipeline = ObstacleMemory(robot, Horizon(), 1, False), Pipeline(robot, Horizon(), 1)
    rng, place, yaw, believed_place, believed_yaw = np.random.default_rng(0), 0j, 0.0, 0j, 0.0
    for _ in range(250):
        place, believed_place = place + cmath.rect(0.15, yaw), believed_place + cmath.rect(0.15, believed_yaw)
        yaw, believed_yaw = yaw + 0.075, believed_yaw + 0.075 * turn_scale + 0.15 * veer
        depth = ranges = None
        if robot.camera:
            depth = depth_frame(ROOM, robot.camera, place, yaw)[None]
            depth *= 1 + 0.004 * depth * rng.normal(size=depth.shape)
        else:
            ranges = laser_scan(ROOM, robot.lidar, place, yaw)[None] + rng.normal(0, 0.01, robot.lidar.beams)
        pose = np.array([[believed_place.real, believed_place.imag, math.remainder(believed_yaw, math.tau)]])
        intrinsics = np.add(INTRINSICS, (0, 0, 0.5, 0.5)) if calibrated else None
        memory.update(
            pipeline.observe(Readings(np.ones((1, 2)), depth, ranges=ranges, intrinsics=intrinsics, pose=pose))
        )
        pipeline.record(np.zeros((1, 2)))
    return abs(math.remainder(memory.occupancy.poses[0, 2] - yaw, math.tau))


@pytest.mark.parametrize("robot", ["standard", "jackal"])
@pytest.mark.parametrize(("veer", "turn_scale"), [(0.02, 1.0), (0.0, 0.96)])
def test_the_map_turns_far_less_than_the_odometry(robot, veer, turn_scale):
    assert heading_error(PRESETS[robot], veer, turn_scale) < 0.15  # The odometry is off by 0.75.


@pytest.mark.parametrize("robot", ["standard", "jackal"])
def test_good_odometry_stays_good(robot):
    assert heading_error(PRESETS[robot], 0.0, 1.0) < 0.03


@pytest.mark.parametrize("degrees", [78, 92])
def test_a_wrong_field_of_view_does_not_spoil_good_odometry(degrees):
    """The frames span 86.5 degrees."""
    robot = replace(PRESETS["standard"], camera=Camera(horizontal_fov=degrees))
    assert heading_error(robot, 0.0, 1.0, calibrated=False) < 0.1
