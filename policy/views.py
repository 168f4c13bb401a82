"""An observation's depth, whichever sensors gave it, as frames of pinhole cameras."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.types import Observation


class View(NamedTuple):
    camera: Camera
    depth: Floats
    intrinsics: Floats
    eyes: Floats
    """As `Camera.eyes` gives them."""


def depth_views(robot: Robot, observation: Observation, poses: Floats) -> Iterator[View]:
    """Of the robots at `poses` (N, 3), in whatever frame those are."""
    if observation.depth is not None:
        yield View(robot.camera, observation.depth, observation.intrinsics, robot.camera.eyes(poses, observation.mount))
    others = list(zip(robot.more_cameras, observation.more_depth, strict=False))
    if robot.lidar and observation.ranges is not None:
        faces = robot.lidar.to_faces(observation.ranges).swapaxes(0, 1)[:, :, None]
        others += zip(robot.lidar.faces, faces, strict=True)
    for camera, depth in others:
        intrinsics = np.tile(camera.intrinsics(depth.shape[2], depth.shape[1]), (len(poses), 1))
        yield View(camera, np.ascontiguousarray(depth), intrinsics, camera.eyes(poses))
