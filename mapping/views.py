"""An observation's depth, whichever sensors gave it, as frames of pinhole cameras, at the size that a model needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Floats
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.types import Observation, Sensors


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


def thinned(width: int, height: int, sensors: Sensors) -> tuple[int, int]:
    """The size of every so many columns and rows of a frame, which leaves twice what `sensors` ask for, or all."""
    return width // max(width // (2 * sensors.width), 1), height // max(height // (2 * sensors.height), 1)


def resized(frames: Array, width: int, height: int) -> Array:
    """Frames (N, H, W, ...) by their nearest pixels, which is what a simulator draws at that size."""
    for axis, new in ((1, height), (2, width)):
        if (old := frames.shape[axis]) != new:
            frames = frames.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return frames


def rescaled(intrinsics: Floats, before: Array, after: Array) -> Floats:
    """Those of frames that were resized."""
    return intrinsics * np.tile(np.divide(after.shape[2:0:-1], before.shape[2:0:-1]), 2)
