import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from navol.frames import relative_poses, to_robot, to_world, wrap


def test_x_is_forward_and_y_is_left():
    facing_north = np.array([[1.0, 2.0, math.pi / 2]])
    assert np.allclose(to_robot(facing_north, np.array([[[1.0, 5.0], [0.0, 2.0]]])), [[[3, 0], [0, 1]]])
    assert np.allclose(relative_poses(facing_north, np.array([[1.0, 5.0, math.pi]])), [[3, 0, math.pi / 2]])


@given(st.integers(0, 2**32))
def test_to_world_undoes_to_robot(seed):
    rng = np.random.default_rng(seed)
    poses, points = rng.normal(0, 20, (3, 3)), rng.normal(0, 20, (3, 4, 5, 2))
    assert np.allclose(to_world(poses, to_robot(poses, points)), points)


@given(st.floats(-100, 100))
def test_wrap_keeps_the_direction(angle):
    assert abs(wrap(angle)) <= math.pi + 1e-9
    assert np.isclose(np.exp(1j * wrap(angle)), np.exp(1j * angle))
