"""A trained policy on one robot: frames in, a velocity command out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from navol.arrays import Floats
from navol.errors import NavolError, require
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.engine import EngineName
from navol.policy.versions import policy_path
from navol.robot.camera import Camera, fits
from navol.robot.settings import Robot, load_robot
from navol.runtime.arguments import calibration, depth_frame, goal_kind, numbers, picture, seconds
from navol.runtime.engines import load_engine
from navol.runtime.pipeline import Pipeline, PolicyDriver
from navol.runtime.readings import Readings, example_readings
from navol.runtime.training_range import outside_training_range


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
        engine: EngineName | None = None,
    ) -> None:
        require(isinstance(seed, Integral), f"seed must be a whole number, not {seed!r}")
        seed = int(seed) % 2**64  # As torch takes a negative one.
        self._engine = load_engine(checkpoint, engine, device)
        model = self._engine.model
        self.robot, self.goal_kinds = model.robot, model.goal_kinds
        self.version = checkpoint.description.version
        self._intrinsics = None if intrinsics is None else calibration(intrinsics)
        self._weights, self._warned = weights, False
        self._unchecked: Description | None = checkpoint.description
        # Loading compiled code takes seconds, which a robot does not have once it is under way.
        self._pipeline = Pipeline.for_model(model, 1)
        warm_up = PolicyDriver(self._engine, 1, seed, always_plan=True)
        plan = warm_up.plan(self._pipeline.observe(example_readings(self.robot, model.sensors, 1)))
        self._pipeline.control(replace(plan, commands=None))
        self._driver = PolicyDriver(self._engine, 1, seed)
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
        engine: EngineName | None = None,
    ) -> "Navigator":
        """Load `pretrained`, a checkpoint file, a file of NavDP or NavOL, or a run folder.

        `robot` (a preset, a file or a `Robot`) and `camera` take the place of the policy's own. `intrinsics` overrule
        the camera's fields of view: (fx, fy, cx, cy) or the matrix K of the depth frames, as OpenCV and ROS give them.
        `model` names the package.module:Class of a model of your own. `engine` is `onnx` or `torch`; by default it is
        `onnx` wherever that can run the policy.
        """
        checkpoint = Checkpoint.load(policy_path(policy), model)
        body = load_robot(robot or checkpoint.description.robot)
        checkpoint = checkpoint.adapted(replace(body, camera=camera or body.camera))
        return cls(checkpoint, seed, device, intrinsics, weights, engine)

    def reset(self) -> None:
        """Forget everything seen so far."""
        self._pipeline.reset()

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
        readings = Readings(
            goal=np.zeros((1, 2)) if goal is None else numbers(goal, 2, "goal"),
            depth=None if depth is None else depth_frame(depth),
            more_depth=tuple(map(depth_frame, more_depth)),
            intrinsics=self._intrinsics,
            rgb=picture(rgb, "rgb"),
            ranges=None if ranges is None else numbers(ranges, self._beams(), "ranges"),
            pose=None if pose is None else numbers(pose, 3, "pose"),
            velocity=None if velocity is None else numbers(velocity, 2, "velocity"),
            time=seconds(time, "time"),
            now=seconds(now, "now"),
            goal_kind=goal_kind(goal is not None, goal_image is not None, goal_pixel is not None),
            goal_image=picture(goal_image, "goal_image"),
            goal_pixel=None if goal_pixel is None else numbers(goal_pixel, 2, "goal_pixel"),
        )
        self._check_frames(readings)
        self._take_newer_weights()
        self._warn_outside_training_range(readings)
        plan, commands = self._pipeline.step(readings, self._driver.plan)
        if plan.stopped:
            return Decision((0.0, 0.0), np.empty((0, 2)), np.empty((0, 0, 2)), np.empty(0), plan.stopped[0])
        speed, turn_rate = commands[0].tolist()
        return Decision((speed, turn_rate), plan.waypoints[0], plan.candidates[0], plan.scores[0])

    def _beams(self) -> int:
        if self.robot.lidar is None:
            raise NavolError("ranges were given, and the policy's robot has no lidar")
        return self.robot.lidar.beams

    def _check_frames(self, readings: Readings) -> None:
        cameras, frames = len(self.robot.more_cameras), len(readings.more_depth)
        require(frames in (0, cameras), f"more_depth must have {cameras} frames, not {frames}")
        if readings.depth is not None and self._intrinsics is not None:
            _, height, width = readings.depth.shape
            require(
                fits(self._intrinsics, width, height),
                f"the intrinsics are not those of a frame of {width} x {height}: their centre is far from its middle",
            )

    def _take_newer_weights(self) -> None:
        """The memory of the building is kept. Weights that do not fit never stop a robot."""
        policy = self._weights.newer() if self._weights else None
        if policy is None:
            return
        try:
            self._engine.load(policy)
        except NavolError as error:
            warnings.warn(f"version {policy.description.version} is not taken: {error}", stacklevel=3)
        else:
            self._unchecked, self.version = policy.description, policy.description.version

    def _warn_outside_training_range(self, readings: Readings) -> None:
        """Each version is checked at its first frame, until there has been one warning."""
        if self._warned or not self._unchecked or (readings.depth is None and self._engine.model.sensors.depth):
            return
        differences = outside_training_range(self._unchecked, self.robot, readings)
        self._unchecked = None
        if differences:
            self._warned = True
            advice = "Fine-tune it with `navol train --init POLICY --robot FILE`"
            warnings.warn(f"the policy was not trained for this: {'; '.join(differences)}. {advice}", stacklevel=3)
