"""An observation's depth, whichever sensors gave it, as frames of pinhole cameras, at the size that a model needs."""

from collections.abc import Callable, Iterator
from functools import lru_cache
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
    """(N, 5) the camera's pose, from `Camera.eyes`."""


def depth_views(robot: Robot, observation: Observation, poses: Floats) -> Iterator[View]:
    """A view for each depth camera and each face of the lidar, of robots at `poses` (N, 3) in any fixed frame."""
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
    """The size of a frame once it is subsampled by a whole factor, to no less than twice the size of `sensors`."""
    return width // max(width // (2 * sensors.width), 1), height // max(height // (2 * sensors.height), 1)


def resized(frames: Array, width: int, height: int) -> Array:
    """Resize frames (N, H, W, ...) by nearest neighbour, which gives what a simulator would draw at that size."""
    for axis, new in ((1, height), (2, width)):
        if (old := frames.shape[axis]) != new:
            frames = frames.take(_nearest(old, new), axis)
    return frames


@lru_cache
def _nearest(old: int, new: int) -> Array:
    return (2 * np.arange(new) + 1) * old // (2 * new)


def rescaled(intrinsics: Floats, before: Array, after: Array) -> Floats:
    """The intrinsics (..., 4) of frames (N, H, W) after they have been resized."""
    across, down = after.shape[2] / before.shape[2], after.shape[1] / before.shape[1]
    return intrinsics * (across, down, across, down)


def fitted(
    observation: Observation, sensors: Sensors, frame_size: Callable[[int, int], tuple[int, int]]
) -> Observation:
    """The observation with only the frames that `sensors` ask for, each resized to its `frame_size`."""

    def fit(frames: Array) -> Array:
        return resized(frames, *frame_size(frames.shape[2], frames.shape[1]))

    seen = observation.of(sensors)
    if seen.depth is not None and (depth := fit(seen.depth)) is not seen.depth:
        seen = seen.changed(depth=depth, intrinsics=rescaled(seen.intrinsics, seen.depth, depth))
    return seen.changed(rgb=None if seen.rgb is None else fit(seen.rgb), more_depth=tuple(map(fit, seen.more_depth)))
