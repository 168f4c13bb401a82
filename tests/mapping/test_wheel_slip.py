"""Slip from colour frames, in a corridor that shares no code with the simulator."""

import numpy as np
import pytest
from wall_world import LENS, SIZE, block, seen_points

from navol.mapping.ground_view import ground_view
from navol.mapping.wheel_slip import WheelSlip
from navol.robot.camera import Camera

ONE = np.arange(1)
CAMERA = Camera(pitch=10, x=0.1)
ACROSS, DOWN = np.meshgrid(*(np.linspace(-1, 1, side) for side in SIZE))
SHADINGS = {
    "even": 1,
    "vignette": 1 - 0.2 * (ACROSS**2 + DOWN**2),
    "headlight": 0.5 + 0.7 * np.exp(-3 * ACROSS**2 - 4 * (DOWN - 0.5) ** 2),
}


def metres_taken_back(pace, tiles, shading, half_width=1):
    """Of the 2.5 m that odometry counts, while the robot makes the share `pace` of them. If stuck, it sways."""
    slip, rng, total = WheelSlip(CAMERA, 1), np.random.default_rng(0), 0.0
    for counted in np.linspace(0, 2.5, 21):
        yaw = 0.05 * np.sin(3 * counted) * (not pace)
        x, y, z = seen_points(block(-1, 40, -half_width, half_width), CAMERA, pace * counted + 0j, yaw)
        grey = np.where(z < 1e-6, 110 + tiles * np.sign(np.sin(9 * x) * np.sin(9 * y)), 200) * SHADINGS[shading]
        frame = (grey[None, ..., None] + rng.normal(0, 3, (1, *grey.shape, 3))).clip(0, 255).astype(np.uint8)
        view = ground_view(frame, None, LENS, CAMERA.eyes(np.zeros((1, 3))), ONE)
        total += slip.find(view, np.array([[counted, 0, yaw]]), ONE, np.zeros(1, bool))[0, 0]
    return total


@pytest.mark.parametrize("shading", SHADINGS)
def test_a_floor_that_stays_in_view_shows_that_the_wheels_slip(shading):
    assert metres_taken_back(0, 15, shading) == pytest.approx(2.5, abs=0.5)


@pytest.mark.parametrize("shading", SHADINGS)
@pytest.mark.parametrize("tiles", [0, 15])
@pytest.mark.parametrize("half_width", [0.5, 1, 2])
def test_a_plain_corridor_and_shading_that_moves_with_the_camera_are_no_standstill(half_width, tiles, shading):
    assert metres_taken_back(1, tiles, shading, half_width) == 0
