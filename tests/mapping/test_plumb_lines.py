"""A camera's tilt from upright edges, in a world that shares no code with the simulator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wall_world import LENS, block, seen_points

from navol.mapping.ground_view import ground_view
from navol.mapping.plumb_lines import PlumbLines
from navol.robot.camera import HEIGHT, PITCH, Camera

ONE = np.arange(1)
ROOM = block(-2, 3, -2.5, 2)


def panels(x, y, z):
    return np.sin(4 * (x + y)) > 0


def learned(camera, error, pattern):
    """Degrees of pitch and roll after one turn in a room whose walls have the pattern. The floor has boards."""
    lines = PlumbLines(1)
    for yaw in np.arange(0, 6.3, 0.25):
        x, y, z = seen_points(ROOM, camera, 0j, yaw, (0, *error))
        grey = np.where(z < 1e-6, 90 + 30 * (np.sin(12 * x) > 0), 160 + 40 * pattern(x, y, z))
        eyes = camera.eyes(np.zeros((1, 3)))
        eyes[:, PITCH:] += lines.errors
        frame = grey.astype(np.uint8)[None, ..., None].repeat(3, 3)
        lines.learn(ONE, ground_view(frame, None, LENS, eyes, ONE), eyes[:, HEIGHT])
    return np.degrees(lines.errors[0])


@settings(max_examples=12)
@given(st.floats(0.25, 0.8), st.floats(0, 15), st.floats(-4, 4), st.floats(-4, 4))
def test_a_mount_that_is_off_is_found_in_one_turn(height, pitch, pitch_error, roll_error):
    error = pitch_error, roll_error
    assert learned(Camera(height=height, pitch=pitch), error, panels) == pytest.approx(error, abs=0.4)


@pytest.mark.parametrize("pattern", [lambda x, y, z: 0 * z, lambda x, y, z: panels(x + 0.6 * z, y, z)])
def test_floorboards_and_slanting_stripes_are_not_taken_for_upright(pattern):
    assert learned(Camera(pitch=10), (0, 0), pattern) == pytest.approx((0, 0), abs=0.4)
