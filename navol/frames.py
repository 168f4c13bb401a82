"""Coordinate frames.

World: metres, Z up, yaw anticlockwise from +x. Robot: x forward, y left. A pose is (x, y, yaw).
"""

import math

import numpy as np

from navol.arrays import Floats, kernel


@kernel
def wrap(angle: float) -> float:
    """The same direction, within half a turn of zero."""
    return (angle + math.pi) % math.tau - math.pi


def to_robot(poses: Floats, points: Floats) -> Floats:
    """World points (N, ..., 2) as the robots at `poses` (N, 3) see them."""
    position, heading = _as_complex(poses, points)
    return _as_points((points[..., 0] + 1j * points[..., 1] - position) / heading)


def to_world(poses: Floats, points: Floats) -> Floats:
    """The inverse of `to_robot`."""
    position, heading = _as_complex(poses, points)
    return _as_points((points[..., 0] + 1j * points[..., 1]) * heading + position)


def relative_poses(origins: Floats, poses: Floats) -> Floats:
    """`poses` (N, 3) in the frames of `origins` (N, 3), with yaws within half a turn."""
    return np.column_stack([to_robot(origins, poses[:, :2]), np.angle(np.exp(1j * (poses[:, 2] - origins[:, 2])))])


def _as_complex(poses: Floats, points: Floats) -> tuple[np.ndarray, np.ndarray]:
    x, y, yaw = poses.T.reshape(3, len(poses), *[1] * (points.ndim - 2))
    return x + 1j * y, np.exp(1j * yaw)


def _as_points(numbers: np.ndarray) -> Floats:
    return np.stack([numbers.real, numbers.imag], axis=-1)
