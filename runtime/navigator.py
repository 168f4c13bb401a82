"""A trained policy on one robot: frames in, a velocity command out."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from navol.arrays import Floats
from navol.errors import NavolError
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import policy_path
from navol.robot.camera import Camera
from navol.robot.odometry import velocity_between
from navol.robot.settings import Robot, load_robot
from navol.robot.tracker import Tracker
from navol.runtime.pipeline import PolicyDriver
from navol.runtime.readings import Readings, blindness, goal_kind, numbers, picture
from navol.runtime.training_range import unfamiliar
from navol.types import ARRIVAL_RADIUS, Observation

STALE_SECONDS = 0.5
"""The age at which a frame is too old to drive by, unless the robot's period is longer."""
_SANE = 1e12
"""No position or clock is larger."""
_FAR_GOAL = 1e4
"""Metres to which a goal is brought in, so that it fits single precision."""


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


class WeightSource(Protocol):
    def newer(self) -> Checkpoint | None:
        """A policy that has come since the last call. It is asked before every step, so it must not wait."""


class Navigator:
    """Call `step` once in each of the robot's periods."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        seed: int = 0,
        device: str = "cpu",
        intrinsics: ArrayLike | None = None,
        weights: WeightSource | None = None,
    ) -> None:
        self._model = model = checkpoint.model().to(device)
        self.robot, self.goal_kinds, self.version = model.robot, model.goal_kinds, checkpoint.description.version
        self._velocity_range = self.robot.axes[:, -2:].T
        self._weights, self._warned = weights, False
        self._unchecked: Description | None = checkpoint.description
        self._readings, self._tracker = Readings(model, intrinsics), Tracker(self.robot, model.horizon, 1)
        # Loading compiled code takes seconds, which a robot does not have once it is under way.
        example = model.example()
        self._tracker.follow(PolicyDriver(model, 1, seed).plan(example), example.velocity, example.first)
        self._driver = PolicyDriver(model, 1, seed)
        self.reset()

    @classmethod
    def load(
        cls,
        policy: str | Path,
        seed: int = 0,
        device: str = "cpu",
        *,
        robot: str | Path | Robot | None = None,
        camera: Camera | None = None,
        intrinsics: ArrayLike | None = None,
        weights: WeightSource | None = None,
        model: str | None = None,
    ) -> "Navigator":
        """From `pretrained`, a checkpoint file, a file of NavDP or NavOL, or a run folder.

        `robot` (a preset, a file or a `Robot`) and `camera` take the place of the policy's own. `intrinsics` overrule
        the camera's fields of view: (fx, fy, cx, cy) or the matrix K of the depth frames, as OpenCV and ROS give them.
        `model` names the package.module:Class of a model of your own.
        """
        checkpoint = Checkpoint.load(policy_path(policy), model)
        body = load_robot(str(robot)) if isinstance(robot, str | Path) else robot or checkpoint.description.robot
        return cls(checkpoint.adapted(replace(body, camera=camera or body.camera)), seed, device, intrinsics, weights)

    def reset(self) -> None:
        """Forget everything seen so far."""
        self._first, self._stamp = True, -math.inf
        self._command: Floats = np.zeros((1, 2))
        self._last: tuple[Floats, float | None] | None = None

    def step(
        self,
        depth: ArrayLike | None,
        goal: ArrayLike | None,
        pose: ArrayLike | None,
        rgb: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        time: float | None = None,
        now: float | None = None,
        goal_image: ArrayLike | None = None,
        goal_pixel: ArrayLike | None = None,
        more_depth: Sequence[ArrayLike] = (),
        ranges: ArrayLike | None = None,
    ) -> Decision:
        """Decide from a depth frame (H, W) of any size, in float metres or 16-bit millimetres.

        `goal` is (x, y) in the robot's frame and `pose` is (x, y, yaw) from odometry, or None if there is none. Without
        a `velocity` (m/s, rad/s) it comes from the last pose. `time` is the frame's stamp and `now` the same clock's
        reading, in seconds. Without them frames are taken to be fresh, and one period apart.

        Where `goal_kinds` allows, `goal` may be None. The robot then heads for a `goal_image`, or a `goal_pixel`
        (column, row) of `rgb`, or with neither wanders. Pictures are (H, W, 3) bytes in the order red, green, blue.

        A robot with `more_cameras` may give a frame from each in `more_depth`, and one with a lidar its `ranges`.
        """
        kind = goal_kind(goal is not None, goal_image is not None, goal_pixel is not None)
        self._model.check_goal_kind(kind)
        goals, poses = numbers(goal, 2, "goal"), numbers(pose, 3, "pose")
        velocities, pixels = numbers(velocity, 2, "velocity"), numbers(goal_pixel, 2, "goal_pixel")
        frame, intrinsics = self._readings.main(depth)
        sensed = Observation(
            depth=frame,
            rgb=picture(rgb, "rgb"),
            intrinsics=intrinsics,
            mount=np.array([self.robot.camera.mount]),
            goal=goals,
            pose=poses,
            velocity=velocities,
            command=self._command * (pose is not None),
            first=np.array([self._first]),
            odometry=np.array([pose is not None]),
            more_depth=self._readings.more(more_depth),
            ranges=self._readings.lidar(ranges),
            goal_kind=kind,
            goal_image=picture(goal_image, "goal_image"),
            goal_pixel=None if goal_pixel is None else pixels,
        )
        self._take_newer_weights()
        self._warn_if_unfamiliar(sensed)

        if reason := self._reason_to_stop(sensed, goal is not None, time, now):
            return self._stop(reason)

        if velocity is None and pose is not None and self._last:
            velocities = velocity_between(*self._last, poses, time, self.robot)
        velocities = velocities.clip(*self._velocity_range)
        self._last = None if pose is None else (poses, time)
        known = {
            "goal": goals * _FAR_GOAL / max(math.hypot(*goals[0]), _FAR_GOAL),
            "velocity": velocities * (pose is not None),
        }
        plan, self._first = self._driver.plan(replace(sensed, **known)), False  # type: ignore[arg-type]
        if not np.isfinite(plan.waypoints).all():
            return self._stop("the policy's path is not finite")
        unmeasured = velocity is None and pose is None  # The last command is then the best guess.
        self._command = self._tracker.follow(plan, self._command if unmeasured else velocities, sensed.first)
        speed, turn_rate = self._command[0].tolist()
        return Decision((speed, turn_rate), plan.waypoints[0], plan.candidates[0], plan.scores[0])

    def _reason_to_stop(self, sensed: Observation, has_goal: bool, time: float | None, now: float | None) -> str | None:
        given: dict[str, ArrayLike] = {
            "goal": sensed.goal,
            "goal pixel": 0 if sensed.goal_pixel is None else sensed.goal_pixel,
            "pose": sensed.pose,
            "velocity": sensed.velocity,
            "time": [time or 0, now or 0],
        }
        for name, values in given.items():
            if not (np.abs(values) < _SANE).all():
                return f"the {name} is not finite"
        staleness = self._staleness(time, now)
        if has_goal and math.hypot(*sensed.goal[0]) <= ARRIVAL_RADIUS:
            return "arrived"
        return staleness or blindness(sensed, self._model.sensors, self.robot)

    def _staleness(self, time: float | None, now: float | None) -> str | None:
        if time is None:
            return None
        before, self._stamp = self._stamp, time
        if time <= before:
            return "the frame is stale: its time is no later than the last one's"
        if now is not None and now - time > max(STALE_SECONDS, self.robot.period):
            return f"the frame is stale: it is {now - time:.2f} s old"
        return None

    def _take_newer_weights(self) -> None:
        """In place, so that the memory of the building is kept. Weights that do not fit never stop a robot."""
        policy = self._weights.newer() if self._weights else None
        if policy is None:
            return
        try:
            policy.load_into(self._model)
        except NavolError as error:
            warnings.warn(f"version {policy.description.version} is not taken: {error}", stacklevel=3)
        else:
            self._unchecked, self.version = policy.description, policy.description.version

    def _warn_if_unfamiliar(self, sensed: Observation) -> None:
        if self._warned or not self._unchecked or (sensed.depth is None and self._model.sensors.depth):
            return
        novelties, self._unchecked = unfamiliar(self._unchecked, self.robot, sensed), None
        if novelties:
            self._warned = True
            advice = "Fine-tune it with `navol train --init POLICY --robot FILE`"
            warnings.warn(f"the policy was not trained for this: {'; '.join(novelties)}. {advice}", stacklevel=3)

    def _stop(self, reason: str) -> Decision:
        self._command, self._last = np.zeros((1, 2)), None
        return Decision((0.0, 0.0), np.empty((0, 2)), np.empty((0, 0, 2)), np.empty(0), reason)
