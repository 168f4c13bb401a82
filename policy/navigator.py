"""A trained policy on one robot: frames in, a velocity command out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.policy.checkpoint import Checkpoint
from navol.policy.driver import PolicyDriver
from navol.policy.versions import policy_path
from navol.robot.camera import Camera
from navol.robot.odometry import velocity_between
from navol.robot.tracker import Tracker
from navol.types import ARRIVAL_RADIUS, GoalKind, Observation


@dataclass(frozen=True)
class Decision:
    command: tuple[float, float]
    """m/s and rad/s."""
    waypoints: Floats
    """(H, 2) in the robot's frame."""
    candidates: Floats
    """(K, H, 2) the paths that it was chosen from."""
    scores: Floats
    """(K,) the highest was chosen."""
    stopped: str | None = None
    """Why the command is a stop, if it is one. There are then no waypoints."""


class Navigator:
    """Call `step` once in each of the robot's periods. The camera must be the one in the checkpoint's robot."""

    def __init__(self, checkpoint: Checkpoint, seed: int = 0, device: str = "cpu") -> None:
        model = checkpoint.model().to(device)
        self.robot, self.goal_kinds = model.robot, model.goal_kinds
        self._driver, self._tracker = PolicyDriver(model, 1, seed), Tracker(self.robot, model.horizon, 1)
        self.reset()

    @classmethod
    def load(cls, policy: str | Path, seed: int = 0, device: str = "cpu") -> "Navigator":
        """From `pretrained`, a checkpoint file, a file of NavDP or NavOL, or a run folder."""
        return cls(Checkpoint.load(policy_path(policy)), seed, device)

    def reset(self) -> None:
        """Forget everything seen so far."""
        self._first = True
        self._command: Floats = np.zeros((1, 2))
        self._last: tuple[Floats, float | None] | None = None

    def step(
        self,
        depth: ArrayLike,
        goal: ArrayLike | None,
        pose: ArrayLike,
        rgb: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        time: float | None = None,
        goal_image: ArrayLike | None = None,
        goal_pixel: ArrayLike | None = None,
        more_depth: Sequence[ArrayLike] = (),
        ranges: ArrayLike | None = None,
    ) -> Decision:
        """Decide from a depth frame (H, W) of any size, in float metres or 16-bit millimetres.

        `goal` is (x, y) in the robot's frame and `pose` is (x, y, yaw) from odometry. Without a `velocity`
        (m/s, rad/s) it comes from the last pose, which is taken to be one period old unless `time` gives the seconds.

        Where `goal_kinds` allows, `goal` may be None. The robot then heads for a `goal_image`, or a `goal_pixel`
        (column, row) of `rgb`, or with neither wanders. Pictures are (H, W, 3) bytes in the order red, green, blue.

        A robot with `more_cameras` may give a frame from each in `more_depth`, and one with a lidar its `ranges`.
        """
        kind = _goal_kind(goal is not None, goal_image is not None, goal_pixel is not None)
        self._driver.model.check_goal_kind(kind)
        cameras = self.robot.more_cameras
        require(
            len(more_depth) in (0, len(cameras)), f"more_depth must have {len(cameras)} frames, not {len(more_depth)}"
        )
        frame = _in_metres(depth, self.robot.camera)
        goals, poses = _row((0, 0) if goal is None else goal, 2, "goal"), _row(pose, 3, "pose")
        pixels = None if goal_pixel is None else _row(goal_pixel, 2, "goal_pixel")
        velocities = None if velocity is None else _row(velocity, 2, "velocity")
        if not all(np.isfinite(values).all() for values in (goals, pixels, poses, velocities) if values is not None):
            return self._stop("the goal, the pose or the velocity is not finite")
        if velocities is None:
            velocities = velocity_between(*self._last, poses, time, self.robot) if self._last else np.zeros((1, 2))
        self._last = poses, time
        if goal is not None and math.hypot(*goals[0]) <= ARRIVAL_RADIUS:
            return self._stop("arrived")
        if not frame.any():
            return self._stop("the depth frame is blank")

        camera = self.robot.camera
        observation = Observation(
            depth=frame[None],
            rgb=_picture(rgb, "rgb"),
            intrinsics=camera.intrinsics(frame.shape[1], frame.shape[0])[None],
            mount=np.array([camera.mount]),
            goal=goals,
            pose=poses,
            velocity=velocities,
            command=self._command,
            first=np.array([self._first]),
            more_depth=tuple(_in_metres(*pair)[None] for pair in zip(more_depth, cameras, strict=False)),
            ranges=None if ranges is None else self._lidar_row(ranges),
            goal_kind=kind,
            goal_image=_picture(goal_image, "goal_image"),
            goal_pixel=pixels,
        )
        plan = self._driver.plan(observation)
        self._command, self._first = self._tracker.track(plan.waypoints, velocities, observation.first), False
        speed, turn_rate = self._command[0].tolist()
        return Decision((speed, turn_rate), plan.waypoints[0], plan.candidates[0], plan.scores[0])

    def _lidar_row(self, ranges: ArrayLike) -> Floats:
        lidar = self.robot.lidar
        if lidar is None:
            raise NavolError("ranges were given, and the policy's robot has no lidar")
        row = _row(ranges, lidar.beams, "ranges")
        return np.where((row >= lidar.near) & (row <= lidar.far), row, 0.0)

    def _stop(self, reason: str) -> Decision:
        self._command = np.zeros((1, 2))
        return Decision((0.0, 0.0), np.empty((0, 2)), np.empty((0, 0, 2)), np.empty(0), reason)


def _in_metres(frame: ArrayLike, camera: Camera) -> Floats:
    depth = np.asarray(frame)
    require(depth.ndim == 2 and depth.size, f"depth must have the shape (height, width), not {depth.shape}")
    require(depth.dtype == np.uint16 or depth.dtype.kind == "f", f"depth must be float or uint16, not {depth.dtype}")
    return camera.in_range(depth * np.float32(0.001) if depth.dtype == np.uint16 else depth)


def _row(values: ArrayLike, length: int, name: str) -> Floats:
    row = np.array(values, np.float64)
    require(row.shape == (length,), f"{name} must be {length} numbers, not an array of shape {row.shape}")
    return row[None]


def _picture(values: ArrayLike | None, name: str) -> Array | None:
    if values is None:
        return None
    picture = np.asarray(values)
    require(
        picture.dtype == np.uint8 and picture.shape[2:] == (3,) and picture.size,
        f"{name} must be bytes of the shape (height, width, 3), not {picture.dtype} of the shape {picture.shape}",
    )
    return picture[None]


def _goal_kind(point: bool, image: bool, pixel: bool) -> GoalKind:
    require(not (pixel and (point or image)), "goal_pixel goes with no other goal: give goal=None and no goal_image")
    if image:
        return "image+point" if point else "image"
    return "point" if point else "pixel" if pixel else "none"
