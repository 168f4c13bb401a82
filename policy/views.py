"""An observation's depth, whichever sensors gave it, as frames of pinhole cameras."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.types import Observation, Sensors


class View(NamedTuple):
    camera: Camera
    depth: Floats
    intrinsics: Floats
    eyes: Floats
    """As `Camera.eyes` gives them."""


def depth_views(robot: Robot, observation: Observation, poses: Floats, sensors: Sensors) -> Iterator[View]:
    """Of the robots at `poses` (N, 3), in whatever frame those are."""
    if observation.depth is not None:
        eyes = robot.camera.eyes(poses, observation.mount)
        yield View(robot.camera, *_thinned(observation.depth, observation.intrinsics, sensors), eyes)
    for camera, depth in zip(robot.more_cameras, observation.more_depth, strict=False):
        yield View(camera, *_thinned(depth, _nominal(camera, depth), sensors), camera.eyes(poses))
    if robot.lidar and observation.ranges is not None:
        faces = np.ascontiguousarray(robot.lidar.to_faces(observation.ranges).swapaxes(0, 1)[:, :, None])
        for camera, depth in zip(robot.lidar.faces, faces, strict=True):
            yield View(camera, depth, _nominal(camera, depth), camera.eyes(poses))


def _nominal(camera: Camera, depth: Floats) -> Floats:
    return np.tile(camera.intrinsics(depth.shape[2], depth.shape[1]), (len(depth), 1))


def _thinned(depth: Floats, intrinsics: Floats, sensors: Sensors) -> tuple[Floats, Floats]:
    """Every so many rows and columns of a large frame, which leaves at least twice as many as `sensors` ask for."""
    across, down = strides = np.maximum(np.array(depth.shape[:0:-1]) // (2 * sensors.width, 2 * sensors.height), 1)
    thin = np.ascontiguousarray(depth[:, down // 2 :: down, across // 2 :: across])
    return thin, np.hstack([intrinsics[:, :2] / strides, (intrinsics[:, 2:] - strides // 2 - 0.5) / strides + 0.5])
