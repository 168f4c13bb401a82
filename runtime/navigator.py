"""A trained policy on one robot: frames in, a velocity command out."""

import math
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
from navol.runtime import arguments
from navol.runtime.arrival import ARRIVED
from navol.runtime.avoidance import WAITING
from navol.runtime.clock import CallRate
from navol.runtime.diagnosis import DepthCheck, mount_note, tilt_note
from navol.runtime.driver import PolicyDriver
from navol.runtime.engines import load_engine
from navol.runtime.no_way import UNREACHABLE
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.runtime.training_range import outside_training_range
from navol.runtime.warm_up import warm_up
from navol.types import ARRIVAL_RADIUS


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
    """Why the command is a stop: "arrived", "waiting", "unreachable", or a fault in words. It has no waypoints."""
    remaining: float | None = None
    """Metres that it believes are left: infinite with no way, and None at a fault or with no point goal."""


class WeightSource(Protocol):
    def newer(self) -> Checkpoint | None:
        """A policy that has come since the last call. It is asked before every step, so it must not wait."""


class Navigator:
    """Call `step` once in each of the robot's periods or, with stamps, at any rate from 3 to 30 Hz."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        seed: int = 0,
        device: str = "cpu",
        intrinsics: ArrayLike | None = None,
        weights: WeightSource | None = None,
        engine: EngineName | None = None,
        tolerance: float = ARRIVAL_RADIUS,
    ) -> None:
        require(isinstance(seed, Integral), f"seed must be a whole number, not {seed!r}")
        seed = int(seed) % 2**64  # As torch takes a negative one.
        self._engine = load_engine(checkpoint, engine, device)
        model = self._engine.model
        self.robot, self.goal_kinds = model.robot, model.goal_kinds
        self.version = checkpoint.description.version
        self._intrinsics = None if intrinsics is None else arguments.calibration(intrinsics)
        self._tolerance, self._weights = arguments.goal_tolerance(tolerance), weights
        self._depth_check = DepthCheck(self.robot.cameras[0]) if self.robot.has_depth else None
        self._rate, self._command = CallRate(self.robot), [0.0, 0.0]
        self._warned: set[str] = set()
        self._unchecked: Description | None = checkpoint.description
        warm_up(self._engine)
        self._pipeline, self._driver = Pipeline.for_model(model, 1), PolicyDriver(self._engine, 1, seed)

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
        tolerance: float = ARRIVAL_RADIUS,
    ) -> "Navigator":
        """Load `pretrained`, a checkpoint file, a file of NavDP or NavOL, or a run folder.

        `robot` (a preset, a file or a `Robot`) and `camera` take the place of the policy's own. `intrinsics` overrule
        the camera's fields of view: (fx, fy, cx, cy) or the matrix K of the frames, as OpenCV and ROS give them.
        `model` names the package.module:Class of a model of your own. `engine` is `onnx` or `torch`; by default it is
        `onnx` wherever that can run the policy. `tolerance` is how near to a goal it must come, in metres.
        """
        checkpoint = Checkpoint.load(policy_path(policy), model)
        body = load_robot(robot or checkpoint.description.robot)
        checkpoint = checkpoint.adapted(replace(body, camera=camera or body.camera))
        return cls(checkpoint, seed, device, intrinsics, weights, engine, tolerance)

    def reset(self) -> None:
        """Forget everything seen so far."""
        self._pipeline.reset()
        self._command = [0.0, 0.0]

    def step(
        self,
        depth: ArrayLike | None = None,
        goal: ArrayLike | None = None,
        pose: ArrayLike | None = None,
        rgb: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        time: float | None = None,
        now: float | None = None,
        goal_image: ArrayLike | None = None,
        goal_pixel: ArrayLike | None = None,
        more_depth: Sequence[ArrayLike] = (),
        ranges: ArrayLike | None = None,
        bumped: bool = False,
        tilt: ArrayLike | None = None,
        tolerance: float | None = None,
    ) -> Decision:
        """Decide from a depth frame (H, W) of any size, in float metres or 16-bit millimetres.

        `rgb` must show the same view. A camera with `depth: false` gives only that.

        `goal` is (x, y) or (x, y, yaw) in the robot's frame, and `tolerance` takes the place of the one of `load`.
        `pose` is (x, y, yaw) from odometry, or None to have it worked out from the goal. Without a `velocity` (m/s,
        rad/s) that comes from the last pose.

        `time` is the frame's stamp and `now` the same clock's reading, in seconds. Without them frames
        are taken to be fresh, and one period apart until the robot's motion shows otherwise.

        Where `goal_kinds` allows, `goal` may be None. The robot then heads for a `goal_image`, or a `goal_pixel`
        (column, row) of `rgb`, or with neither wanders. Pictures are (H, W, 3) bytes in the order red, green, blue.

        A robot with `more_cameras` may give a frame from each in `more_depth`, and one with a lidar its `ranges`.
        `bumped` says that a bumper is pressed, and `tilt` is the body's pitch and roll from an IMU, in radians.
        """
        position, heading = (np.zeros((1, 2)), None) if goal is None else arguments.goal_pose(goal)
        place = None if pose is None else arguments.numbers(pose, 3, "pose")
        self._rate.update(place if time is None and now is None else None, self._command)
        readings = Readings(
            goal=position,
            depth=None if depth is None else arguments.depth_frame(depth),
            more_depth=tuple(map(arguments.depth_frame, more_depth)),
            intrinsics=self._intrinsics,
            rgb=arguments.picture(rgb, "rgb"),
            ranges=None if ranges is None else arguments.laser_scan(ranges),
            pose=place,
            interval=self._rate.interval,
            velocity=None if velocity is None else arguments.numbers(velocity, 2, "velocity"),
            tilt=None if tilt is None else arguments.body_tilt(tilt),
            bumped=arguments.flag(bumped, "bumped"),
            tolerance=self._tolerance if tolerance is None else arguments.goal_tolerance(tolerance),
            goal_yaw=heading,
            time=arguments.seconds(time, "time"),
            now=arguments.seconds(now, "now"),
            goal_kind=arguments.goal_kind(goal is not None, goal_image is not None, goal_pixel is not None),
            goal_image=arguments.picture(goal_image, "goal_image"),
            goal_pixel=None if goal_pixel is None else arguments.numbers(goal_pixel, 2, "goal_pixel"),
        )
        self._check_frames(readings)
        self._take_newer_weights()
        plan, commands = self._pipeline.step(readings, self._driver.plan)
        for subject, note in self._notes(readings).items():
            if note and subject not in self._warned:
                self._warned.add(subject)
                warnings.warn(note, stacklevel=2)
        stopped, self._command = plan.stopped.get(0), commands[0].tolist()
        remaining = None if goal is None or stopped not in (None, WAITING) else self._driver.remaining(0, position[0])
        if stopped:
            left = {ARRIVED: math.hypot(*position[0]), UNREACHABLE: math.inf}.get(stopped, remaining)
            return Decision((0.0, 0.0), np.empty((0, 2)), np.empty((0, 0, 2)), np.empty(0), stopped, left)
        speed, turn_rate = self._command
        return Decision((speed, turn_rate), plan.waypoints[0], plan.candidates[0], plan.scores[0], None, remaining)

    def _check_frames(self, readings: Readings) -> None:
        require(readings.ranges is None or self.robot.lidar, "ranges were given, and the policy's robot has no lidar")
        require(readings.depth is None or self.robot.camera, "depth was given, and the policy's robot has no camera")
        require(
            readings.depth is None or self.robot.has_depth, "depth was given, and the robot's camera has `depth: false`"
        )
        cameras, frames = len(self.robot.more_cameras), len(readings.more_depth)
        require(frames in (0, cameras), f"more_depth must have {cameras} frames, not {frames}")
        frame = readings.depth if self.robot.has_depth else readings.rgb
        if frame is not None and self._intrinsics is not None:
            height, width = frame.shape[1:3]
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

    def _notes(self, readings: Readings) -> dict[str, str | None]:
        """By subject, what the user should know after this step."""
        notes: dict[str, str | None] = {
            "training": self._outside_training_range(readings),
            **self._driver.blindness.notes,
        }
        if self._depth_check and readings.depth is not None:
            notes["depth"] = self._depth_check.examine(readings.depth, readings.depth_unit, readings.intrinsics)
        if "depth" not in self._warned:  # Frames that are not depth give a false mount.
            for number, (camera, floor) in enumerate(
                zip(self.robot.cameras, self._driver.map.perception.floors, strict=True)
            ):
                name = f"more_cameras[{number - 1}]" if number else "the camera"
                notes[name] = mount_note(name, camera, floor.errors[0])
        if learned := self._driver.map.learned:
            notes["tilt"] = tilt_note(self.robot.cameras[0], learned.tilt.errors[0])
        if self._rate.interval:
            notes["rate"] = (
                f"the robot moves as if `step` were called {1 / self._rate.interval:.0f} times a second, not "
                f"{1 / self.robot.period:.3g}. Give `time` and `now`, or correct the robot's top speeds"
            )
        if self._pipeline.velocity.contradicted[0]:
            notes["velocity"] = (
                "the velocity contradicts the poses, so it is worked out from those. It must be m/s and rad/s in the "
                "robot's frame, and without `time` the calls must be one period apart"
            )
        return notes

    def _outside_training_range(self, readings: Readings) -> str | None:
        """Each version is checked at its first frame."""
        if not self._unchecked or (
            readings.depth is None and readings.ranges is None and self._engine.model.sensors.depth
        ):
            return None
        differences, self._unchecked = outside_training_range(self._unchecked, self.robot, readings), None
        advice = "Fine-tune it with `navol train --init POLICY --robot FILE`"
        return f"the policy was not trained for this: {'; '.join(differences)}. {advice}" if differences else None
