"""The sensor model: from the simulator's truth to the noisy readings of N robots."""

import math

import numpy as np

from navol.actors.conditions import Conditions
from navol.arrays import Bools, Floats
from navol.frames import relative_poses, to_robot, to_world
from navol.robot.settings import Robot
from navol.runtime.readings import Readings
from navol.sim.simulator import Frames

_HOLES_ACROSS = 20
"""A hole is this much narrower than the frame."""
_GOAL_ERROR_SECONDS = 5.0
"""How long an error in the goal lasts."""
_LIDAR_NOISE = 2.5
"""A lidar's error is that of depth at 1 m times this, at any range."""


class SensorModel:
    def __init__(self, robot: Robot, conditions: Conditions, count: int, rng: np.random.Generator) -> None:
        self._robot, self._conditions, self._rng = robot, conditions, rng
        self._disturbed, self._has_odometry = np.zeros(count, bool), np.ones(count, bool)
        self._odometry, self._goal_errors = np.zeros((count, 3)), np.zeros((count, 2))
        self._biases = np.zeros((count, 3))  # Errors of scale in distance and in turning, and heading drift in rad/m.
        self._gains = np.ones((count, 1, 1, 3), np.float32)

    def begin(self, slot: int, disturbed: bool) -> None:
        conditions, rng = self._conditions, self._rng
        self._disturbed[slot], self._has_odometry[slot] = disturbed, rng.random() >= conditions.no_odometry
        self._odometry[slot] = 0.0
        self._biases[slot] = disturbed * conditions.odometry_drift * rng.normal(size=3) * (1, 1, 0.5)
        self._goal_errors[slot] = disturbed * conditions.goal_error * rng.normal(size=2)
        self._gains[slot] = 1 + disturbed * conditions.lighting * (rng.uniform(-1, 1) + rng.uniform(-1, 1, 3) / 3)

    def move(self, before: Floats, after: Floats) -> None:
        """Follow the robots from one true pose to the next."""
        step = relative_poses(before, after)
        turn = step[:, 2] * (1 + self._biases[:, 1]) + step[:, 0] * self._biases[:, 2]
        self._odometry[:, :2] = to_world(self._odometry, step[:, :2] * (1 + self._biases[:, :1]))
        self._odometry[:, 2] += turn
        kept = math.exp(-self._robot.period / _GOAL_ERROR_SECONDS)
        fresh = self._conditions.goal_error * math.sqrt(1 - kept**2) * self._rng.normal(size=self._goal_errors.shape)
        self._goal_errors = kept * self._goal_errors + fresh * self._disturbed[:, None]

    def read(
        self,
        frames: Frames,
        mounts: Floats,
        poses: Floats,
        goals: Floats,
        velocities: Floats,
        active: Bools,
    ) -> Readings:
        """What the sensors report of the true frames, poses and velocities. It adds noise to `frames` in place."""
        robot, chosen = self._robot, np.flatnonzero(self._disturbed & active)
        cameras, faces = frames.others[: len(robot.more_cameras)], frames.others[len(robot.more_cameras) :]
        for depth in (frames.depth, *cameras):
            if depth is not None and len(chosen):
                depth[chosen] = self._add_depth_noise(depth[chosen])
        if frames.rgb is not None:
            frames.rgb[chosen] = (frames.rgb[chosen] * self._gains[chosen]).clip(0, 255)
        ranges = robot.lidar.to_ranges(np.concatenate(faces, axis=1)) if robot.lidar and faces else None
        if ranges is not None:
            noise = _LIDAR_NOISE * self._conditions.depth_noise * self._rng.normal(size=ranges[chosen].shape)
            ranges[chosen] = (ranges[chosen] + noise).clip(0) * (ranges[chosen] > 0)
        return Readings(
            depth=frames.depth,
            rgb=frames.rgb,
            intrinsics=frames.intrinsics,
            mount=mounts,
            goal=to_robot(poses, goals + self._goal_errors),
            pose=self._odometry,
            velocity=velocities * (1 + self._biases[:, :2]),
            active=active,
            odometry=self._has_odometry,
            more_depth=cameras,
            ranges=ranges,
        )

    def _add_depth_noise(self, depth: Floats) -> Floats:
        count, height, width = depth.shape
        depth = depth + self._conditions.depth_noise * depth * depth * self._rng.standard_normal(
            depth.shape, np.float32
        )
        side = math.ceil(width / _HOLES_ACROSS)
        rows, columns = ((np.arange(size) + self._rng.integers(side)) // side for size in (height, width))
        kept = self._rng.random((count, rows[-1] + 1, columns[-1] + 1)) >= self._conditions.depth_holes
        return depth.clip(0) * kept[:, rows][:, :, columns]
