"""Coordinate frames.

World: metres, Z up, yaw anticlockwise from +x. Robot: x forward, y left. A pose is (x, y, yaw).
"""

import math
from typing import TypeVar

import numpy as np

from navol.arrays import Floats, kernel

Angle = TypeVar("Angle", float, Floats)
Frame = tuple[float, float, float, float]
"""A pose as kernels use it for many points: x, y, and the cosine and sine of its yaw."""


@kernel
def wrap(angle: Angle) -> Angle:
    """The same direction, within half a turn of zero."""
    return (angle + math.pi) % math.tau - math.pi


@kernel
def frame_of(x: float, y: float, yaw: float) -> Frame:
    return x, y, math.cos(yaw), math.sin(yaw)


@kernel
def point_to_robot(frame: Frame, x: float, y: float) -> tuple[float, float]:
    origin_x, origin_y, cos, sin = frame
    return cos * (x - origin_x) + sin * (y - origin_y), cos * (y - origin_y) - sin * (x - origin_x)


@kernel
def point_to_world(frame: Frame, ahead: float, aside: float) -> tuple[float, float]:
    origin_x, origin_y, cos, sin = frame
    return origin_x + cos * ahead - sin * aside, origin_y + sin * ahead + cos * aside


def to_robot(poses: Floats, points: Floats) -> Floats:
    """World points (N, ..., 2) as the robots at `poses` (N, 3) see them."""
    return _transformed(poses, points, into_world=False)


def to_world(poses: Floats, points: Floats) -> Floats:
    """The inverse of `to_robot`."""
    return _transformed(poses, points, into_world=True)


def relative_poses(origins: Floats, poses: Floats) -> Floats:
    """`poses` (N, 3) in the frames of `origins` (N, 3), with yaws within half a turn."""
    relative = np.empty((len(poses), 3))
    relative[:, :2] = to_robot(origins, poses[:, :2])
    relative[:, 2] = wrap(poses[:, 2] - origins[:, 2])
    return relative


def _transformed(poses: Floats, points: Floats, into_world: bool) -> Floats:
    if poses.shape != (len(points), 3) or points.shape[-1] != 2:
        raise ValueError(f"poses of the shape {poses.shape} do not go with points of the shape {points.shape}")
    result = np.array(points, np.float64, order="C")
    if result.size:
        _transform(np.array(poses, np.float64, order="C"), result.reshape(len(poses), -1, 2), into_world)
    return result


@kernel
def _transform(poses: Floats, points: Floats, into_world: bool) -> None:
    """Change the frame of points (N, P, 2) in place."""
    for n in range(len(poses)):
        frame = frame_of(poses[n, 0], poses[n, 1], poses[n, 2])
        for point in points[n]:
            x, y = point[0], point[1]
            point[0], point[1] = point_to_world(frame, x, y) if into_world else point_to_robot(frame, x, y)
