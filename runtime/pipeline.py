"""The one path from sensor readings to velocity commands, for a batch of robots.

    readings -> Pipeline.observe -> PolicyDriver.plan -> Pipeline.control -> commands
                                    (map, network, selector)   (MPC, safety filter)

Training, evaluation, `Navigator` and the HTTP server all run it. Only the source of the readings differs.
"""

import math
from collections.abc import Callable

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.body import point_gap
from navol.mapping.views import resized
from navol.policy.preprocessing import Preprocessing
from navol.robot.camera import Camera, rescaled
from navol.robot.dynamics import LINEAR_AXIS
from navol.robot.prediction import STATE_FIELDS, Predictor
from navol.robot.safety import BumperStop, SafetyFilter
from navol.robot.settings import Robot
from navol.robot.tracker import Tracker
from navol.runtime.clock import Clock
from navol.runtime.readings import Readings
from navol.runtime.velocity import VelocityEstimator
from navol.types import TOO_CLOSE, Footprint, Horizon, Observation, Plan

_LEAST_RANGE = 0.02
"""Metres. Some lidars give a smaller range for no reading. A larger one is believed, even under their `near`."""
_LONGEST_INTERVAL = 0.4
"""Seconds. After a longer pause between two calls, the next is not expected to be as long."""


class Pipeline:
    """The stages before and after a driver, for `count` robots. It keeps their last poses and commands."""

    def __init__(
        self,
        robot: Robot,
        horizon: Horizon,
        count: int,
        frame_size: Callable[[int, int], tuple[int, int]] = lambda *size: size,
    ) -> None:
        """Depth frames are shrunk to their `frame_size` first, since converting a large one takes long."""
        self._robot, self._count, self._frame_size = robot, count, frame_size
        self._predictor, self._tracker = Predictor(robot, count), Tracker(robot, horizon)
        self._safety = SafetyFilter(robot)
        self.velocity = VelocityEstimator(robot, count)
        self._bumper = BumperStop(robot, count)
        self._body_depths = {camera: _depth_of_body(robot.footprint, camera) for camera in robot.cameras}
        self._first = np.ones(count, bool)
        self._commands, self._delays = np.zeros((count, 2)), np.full(count, float(robot.delay))
        self._velocities: Floats = np.zeros((count, 2))
        self._states: Floats = np.zeros((count, STATE_FIELDS))
        self._clock = self._last_clock = Clock(float(robot.period))

    @staticmethod
    def for_model(model: Preprocessing, count: int) -> "Pipeline":
        return Pipeline(model.robot, model.horizon, count, model.frame_size)

    def reset(self, slots: int | slice = slice(None)) -> None:
        """Begin a new episode for those robots."""
        self._first[slots] = True
        self._commands[slots] = 0.0
        self._predictor.reset(slots)
        self._bumper.reset(slots)
        self.velocity.reset(slots)

    def step(self, readings: Readings, plan: Callable[[Observation], Plan]) -> tuple[Plan, Floats]:
        """One whole decision. Returns the plan, and the commands (N, 2) in m/s and rad/s."""
        chosen = plan(self.observe(readings))
        return chosen, self.control(chosen)

    def observe(self, readings: Readings) -> Observation:
        """What a driver is given: depth in metres and within range, and the robots' own motion.

        It may be called again before `control`.
        """
        robot, count = self._robot, self._count
        depth: Floats | None = None
        intrinsics: Floats = np.ones(4)
        lens = intrinsics
        if robot.camera:
            given = readings.rgb if readings.depth is None else readings.depth
            height, width = (1, 1) if given is None else given.shape[1:3]
            intrinsics = robot.camera.intrinsics(width, height) if readings.intrinsics is None else readings.intrinsics
            lens = intrinsics / (width, height, width, height)
            if readings.depth is not None and robot.camera.depth:
                depth = self._to_metres(readings.depth, readings.depth_unit, robot.camera)
                intrinsics = rescaled(intrinsics, readings.depth.shape, depth.shape)
        others = zip(readings.more_depth, robot.more_cameras, strict=False)
        ranges, lidar = readings.ranges, robot.lidar
        if ranges is not None and lidar:
            ranges = np.where(ranges > _LEAST_RANGE, ranges.clip(max=lidar.far), TOO_CLOSE * (ranges == -np.inf))
        self._clock = clock = self._last_clock.next(
            readings.time, readings.now, readings.interval or float(robot.period)
        )
        self._velocities, self._bumper.pressed[:] = self._velocity(readings), readings.bumped
        self._delays[:] = robot.delay if readings.delay is None else readings.delay
        self._states = self._predictor.predict(self._velocities, clock.seconds - clock.age, clock.seconds, self._delays)
        odometry = np.full(count, readings.pose is not None) & readings.odometry
        return Observation(
            depth=depth,
            rgb=readings.rgb,
            intrinsics=np.full((count, 4), intrinsics),
            mount=np.full((count, 2), robot.mount if readings.mount is None else readings.mount),
            goal=readings.goal,
            pose=np.where(odometry[:, None], np.zeros(3) if readings.pose is None else readings.pose, 0.0),
            velocity=self._velocities * odometry[:, None],
            command=self._commands * odometry[:, None],
            first=self._first & readings.active,
            odometry=odometry,
            has_depth=np.bool_(robot.has_depth),
            lens=np.full((count, 4), lens),
            active=readings.active,
            more_depth=tuple(self._to_metres(frames, readings.depth_unit, camera) for frames, camera in others),
            ranges=ranges,
            goal_kind=readings.goal_kind,
            goal_image=readings.goal_image,
            goal_pixel=readings.goal_pixel,
            time=readings.time,
            now=clock.now,
            calibrated=readings.intrinsics is not None or not robot.camera,
            age=clock.age,
            elapsed=clock.elapsed,
            delay=self._delays.copy(),
            sent=self._commands.copy(),
            tilt=readings.tilt,
            bumped=readings.bumped,
            tolerance=readings.tolerance,
            goal_yaw=readings.goal_yaw,
            motion=self._states,
        )

    def control(self, plan: Plan) -> Floats:
        """The commands (N, 2) that follow a plan for the last observation, and are safe. It ends the step."""
        robot, clock, states = self._robot, self._clock, self._states
        commands: Floats = np.array(self._tracker.follow(plan, states), np.float64)
        speeds = commands[:, LINEAR_AXIS]
        if plan.top_speeds is not None:
            np.minimum(speeds, plan.top_speeds, out=speeds)
        self._bumper.limit(speeds, self._velocities, clock.elapsed)
        commands = robot.nearest_commands(commands)
        if plan.obstacles is not None:
            interval = min(clock.elapsed, max(_LONGEST_INTERVAL, robot.period))
            commands = self._safety.filtered(commands, states, plan.obstacles, interval, plan.people)
        self.record(commands)
        if plan.stopped and clock.time is None:  # A robot that is stopped may not be called for a long time.
            self.velocity.reset(list(plan.stopped))
        return commands

    def record(self, commands: Floats) -> None:
        """End the step, noting the commands (N, 2) that were sent. They need not be those of `control`."""
        self._commands[:], self._first[:], self._last_clock = commands, False, self._clock
        self._predictor.record(commands, self._clock.seconds)
        self._bumper.record(commands[:, LINEAR_AXIS])
        self.velocity.commit()

    def _to_metres(self, frames: Array, unit: float, camera: Camera) -> Floats:
        small = resized(frames, *self._frame_size(frames.shape[2], frames.shape[1]))
        depth = np.multiply(small, 1.0 if small.dtype.kind == "f" else unit, dtype=np.float32, order="C")
        _limit(depth.reshape(-1), *np.array([self._body_depths[camera], camera.near, camera.far], np.float32))
        return depth

    def _velocity(self, readings: Readings) -> Floats:
        """The measured velocities (N, 2), or else those between the last two poses, or else the last commands."""
        if readings.pose is None and readings.velocity is None:
            self.velocity.estimate(np.full((self._count, 3), np.nan), None, 0.0)
            return self._commands.copy()
        then, now = self._last_clock.time, readings.time
        seconds = now - then if now is not None and then is not None and now >= then else self._clock.elapsed
        poses = np.full((self._count, 3), np.nan) if readings.pose is None else readings.pose
        return self.velocity.estimate(poses, readings.velocity, seconds)


def _depth_of_body(body: Footprint, camera: Camera) -> float:
    """Metres in front of a camera at which the robot's outline ends."""
    depths, yaw = np.arange(0, 4, 0.01), math.radians(camera.yaw)
    inside = [point_gap(body.body, camera.x + d * math.cos(yaw), camera.y + d * math.sin(yaw)) < 0 for d in depths]
    return float(depths[inside].max(initial=0.0))


@kernel
def _limit(depth: Floats, body: np.float32, near: np.float32, far: np.float32) -> None:
    """In place, make unknown what is NaN or beyond `far`. -Inf (REP 117) or less than `near` is too close.

    What is nearer than `body` is the robot itself.
    """
    close, unknown = np.float32(TOO_CLOSE), np.float32(0)
    for k in range(len(depth)):
        value = depth[k]
        too_close = (value == -np.inf) | ((value > body) & (value < near))
        depth[k] = value if (value >= near) & (value <= far) else close if too_close else unknown
