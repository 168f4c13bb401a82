"""The one path from sensor readings to velocity commands, for a batch of robots.

    readings -> Pipeline.observe -> PolicyDriver.plan -> Pipeline.control -> commands
                                    (stops, memory, network, selector)   (MPC)

Training, evaluation, `Navigator` and the HTTP server all run it. Only the source of the readings differs.
"""

from collections.abc import Callable

import numpy as np

from navol.arrays import Array, Floats, Rows
from navol.errors import NavolError
from navol.frames import relative_poses
from navol.mapping.views import fitted, rescaled, resized
from navol.policy.engine import Engine
from navol.policy.preprocessing import Preprocessing
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.robot.tracker import Tracker
from navol.runtime.readings import Readings
from navol.runtime.selector import Selector
from navol.runtime.stops import SANE, Stops
from navol.types import GoalKind, Horizon, Observation, Plan

_FAR_GOAL = 1e4
"""Metres to which a goal is brought in, so that it fits single precision."""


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
        self._tracker = Tracker(robot, horizon, count)
        self._velocity_range = (0.0, -robot.max_turn_rate), (robot.max_speed, robot.max_turn_rate)
        self._first = np.ones(count, bool)
        self._commands = np.zeros((count, 2))
        self._velocities: Floats = np.zeros((count, 2))
        self._last_poses = np.full((count, 3), np.nan)
        self._last_time: float | None = None
        self._readings: Readings | None = None

    @staticmethod
    def for_model(model: Preprocessing, count: int) -> "Pipeline":
        return Pipeline(model.robot, model.horizon, count, model.frame_size)

    def reset(self, slots: int | slice = slice(None)) -> None:
        """Begin a new episode for those robots."""
        self._first[slots] = True
        self._commands[slots] = 0.0
        self._last_poses[slots] = np.nan

    def step(self, readings: Readings, plan: Callable[[Observation], Plan]) -> tuple[Plan, Floats]:
        """One whole decision. Returns the plan, and the commands (N, 2) in m/s and rad/s."""
        chosen = plan(self.observe(readings))
        return chosen, self.control(chosen)

    def observe(self, readings: Readings) -> Observation:
        """What a driver is given: depth in metres and within range, and the robots' own motion.

        It may be called again before `control`.
        """
        robot, count = self._robot, self._count
        depth, intrinsics = readings.depth, readings.intrinsics
        if intrinsics is None:
            height, width = (1, 1) if depth is None else depth.shape[1:]
            intrinsics = robot.camera.intrinsics(width, height)
        if (given := depth) is not None:
            depth = self._to_metres(given, readings.depth_unit, robot.camera)
            intrinsics = rescaled(intrinsics, given, depth)
        others = zip(readings.more_depth, robot.more_cameras, strict=False)
        ranges, lidar = readings.ranges, robot.lidar
        if ranges is not None and lidar:
            ranges = np.where((ranges >= lidar.near) & (ranges <= lidar.far), ranges, 0)
        self._readings, self._velocities = readings, self._velocity(readings)
        odometry = np.full(count, readings.pose is not None) & readings.odometry
        return Observation(
            depth=depth,
            rgb=readings.rgb,
            intrinsics=np.full((count, 4), intrinsics),
            mount=np.full((count, 2), robot.camera.mount if readings.mount is None else readings.mount),
            goal=readings.goal,
            pose=np.where(odometry[:, None], np.zeros(3) if readings.pose is None else readings.pose, 0.0),
            velocity=self._velocities * odometry[:, None],
            command=self._commands * odometry[:, None],
            first=self._first & readings.active,
            odometry=odometry,
            active=readings.active,
            more_depth=tuple(self._to_metres(frames, readings.depth_unit, camera) for frames, camera in others),
            ranges=ranges,
            goal_kind=readings.goal_kind,
            goal_image=readings.goal_image,
            goal_pixel=readings.goal_pixel,
            time=readings.time,
            now=readings.now,
        )

    def control(self, plan: Plan) -> Floats:
        """The commands (N, 2) with which the MPC follows a plan for the last observation. It ends the step."""
        commands = self._tracker.follow(plan, self._velocities, self._first)
        self.record(commands)
        self._last_poses[list(plan.stopped)] = np.nan  # A robot that is stopped may not be called for a long time.
        return commands

    def record(self, commands: Floats) -> None:
        """End the step, noting the commands (N, 2) that were sent. They need not be those of `control`."""
        self._commands[:], self._first[:] = commands, False
        if self._readings is not None:
            self._last_poses[:] = np.nan if self._readings.pose is None else self._readings.pose
            self._last_time = self._readings.time

    def _to_metres(self, frames: Array, unit: float, camera: Camera) -> Floats:
        small = resized(frames, *self._frame_size(frames.shape[2], frames.shape[1]))
        return camera.in_range(small if small.dtype.kind == "f" else small * np.float32(unit))

    def _velocity(self, readings: Readings) -> Floats:
        """The measured velocities (N, 2), or else those between the last two poses, or else the last commands."""
        if (measured := readings.velocity) is not None:
            return np.where(np.abs(measured) < SANE, measured.clip(*self._velocity_range), np.nan)
        if readings.pose is None:
            return self._commands.copy()
        then, now = self._last_time, readings.time
        seconds = now - then if now is not None and then is not None and now > then else self._robot.period
        with np.errstate(invalid="ignore"):  # A pose that is not finite stops the robot, and is no velocity.
            velocities = relative_poses(self._last_poses, readings.pose)[:, ::2] / seconds
        return np.where(np.isnan(velocities), 0.0, velocities).clip(*self._velocity_range)


class PolicyDriver:
    """The stages from an observation to a plan, for `count` robots that are driven by the network in `engine`."""

    def __init__(self, engine: Engine, count: int, seed: int, always_plan: bool = False) -> None:
        """While all its robots are stopped it runs no network, unless it must `always_plan`, as training needs."""
        self.engine, self._always_plan = engine, always_plan
        self.inputs: Rows = {}
        """What the memory gave the network at the last step."""
        self.state = engine.new_state(count, seed)
        self._stops = Stops(engine.model.robot, engine.model.sensors, count)
        self._memory = engine.model.new_memory(count)
        self._selector = Selector(engine.model, count)
        self._first = np.zeros(count, bool)

    def plan(self, observation: Observation) -> Plan:
        model = self.engine.model
        check_goal_kind(model, observation.goal_kind)
        observation = fitted(observation, model.sensors, model.frame_size)
        stopped, wanted = self._stops.check(observation), np.full(len(self._first), observation.active)
        self._first |= observation.first  # It holds until the memory has been wiped.
        if stopped and not self._always_plan and stopped.keys() >= set(np.flatnonzero(wanted).tolist()):
            return Plan.of(np.zeros((len(wanted), model.horizon.count, 2))).stopping(stopped)

        first, self._first = self._first, np.zeros_like(self._first)
        goals = observation.goal * _FAR_GOAL / np.hypot(*observation.goal.T).clip(_FAR_GOAL)[:, None]
        self.inputs = self._memory.update(observation.changed(first=first, goal=goals))
        candidates, critic = self.engine.propose(self.inputs, self.state, wanted)
        plan = self._selector.choose(candidates, critic, self.inputs, observation.pose, first)

        if not np.isfinite(plan.waypoints.sum()):
            broken = np.flatnonzero(~np.isfinite(plan.waypoints).all((1, 2))).tolist()
            stopped = dict.fromkeys(broken, "the policy's path is not finite") | stopped
        return plan.stopping(stopped)

    def estimate_remaining(self) -> Floats | None:
        """The metres (N,) that the network believed were left at its last step, if it predicts them."""
        return self.engine.estimate_remaining(self.state)


def check_goal_kind(model: Preprocessing, kind: GoalKind) -> None:
    if kind not in model.goal_kinds:
        known = ", ".join(map(repr, model.goal_kinds))
        raise NavolError(f"this {model.name} policy takes no goal of the kind {kind!r}, only {known}")
