"""The sensor model: from the simulator's truth to the noisy readings of N robots."""

import math
from dataclasses import replace

import numpy as np

from navol.actors.camera_faults import CameraFaults, FloorPatches
from navol.actors.colour_faults import ColourFaults
from navol.actors.conditions import Conditions
from navol.actors.lidar_faults import LidarFaults
from navol.arrays import Array, Bools, Floats
from navol.frames import relative_poses, to_robot, to_world
from navol.robot.camera import rescaled
from navol.robot.settings import Robot
from navol.runtime.readings import Readings
from navol.sim.rig import Rig
from navol.sim.simulator import Frames, Randomization
from navol.types import Sensors

_GOAL_ERROR_SECONDS = 5.0
"""How long an error in the goal lasts."""
_TOLERANCE = 0.1
"""Metres. A simulated robot heads for the goal itself, and the rules end its episode."""


class SensorModel:
    def __init__(
        self, robot: Robot, sensors: Sensors, conditions: Conditions, count: int, rng: np.random.Generator
    ) -> None:
        self._robot, self._sensors, self._conditions, self._rng = robot, sensors, conditions, rng
        self._disturbed, self._has_odometry = np.zeros(count, bool), np.ones(count, bool)
        self._odometry, self._goal_errors = np.zeros((count, 3)), np.zeros((count, 2))
        self._biases = np.zeros((count, 3))  # Errors of scale in distance and in turning, and heading drift in rad/m.
        self._colour = ColourFaults(conditions, count, rng.spawn(1)[0])
        self._delays = np.full(count, float(robot.delay))
        self._slip_shares, self._slip_speeds = np.zeros(count), np.zeros(count)
        self._step = 0
        self._patches = FloorPatches(count)
        self.rig = Rig(robot, replace(sensors, lidar=False), count)
        """The cameras' true poses, from which the floor is found in their frames."""
        self._cameras = [CameraFaults(conditions, self._patches, count, rng) for _ in self.rig.views]
        lidar = robot.lidar if sensors.lidar else None
        self._lidar = LidarFaults(lidar, robot.footprint, conditions, count, rng) if lidar else None

    def begin(self, slot: int, disturbed: bool, mount: tuple[float, float], randomization: Randomization) -> None:
        """Begin an episode, with the `mount` and the `randomization` that the simulator was given."""
        conditions, rng = self._conditions, self._rng
        self.rig.reset(slot, mount, randomization)
        self._disturbed[slot], self._has_odometry[slot] = disturbed, rng.random() >= conditions.no_odometry
        self._odometry[slot] = self._slip_shares[slot] = self._slip_speeds[slot] = 0.0
        self._biases[slot] = disturbed * conditions.odometry_drift * rng.normal(size=3) * (1, 1, 0.5)
        self._goal_errors[slot] = disturbed * conditions.goal_error * rng.normal(size=2)
        self._colour.begin(slot, 1 + conditions.lighting * (rng.uniform(-1, 1) + rng.uniform(-1, 1, 3) / 3))
        self._delays[slot] = self._robot.delay + randomization.delay
        if not disturbed:
            return
        self._delays[slot] = max(self._delays[slot] + conditions.delay_error * rng.uniform(-1, 1), 0.0)
        self._slip_shares[slot] = rng.uniform(0, conditions.wheel_slip)
        self._patches.draw(slot, rng)
        for camera in self._cameras:
            camera.begin(slot)
        if self._lidar:
            self._lidar.begin(slot)

    def move(self, before: Floats, after: Floats, commands: Floats, touching: Bools) -> None:
        """Follow the robots from one true pose to the next, which they reached under `commands` (N, 2)."""
        robot, step = self._robot, relative_poses(before, after)
        asked = commands[:, 0].clip(-robot.max_reverse_speed, robot.max_speed)
        lacking = (asked - step[:, 0] / robot.period).clip(np.minimum(asked, 0), np.maximum(asked, 0))
        self._slip_speeds = self._slip_shares * touching * lacking
        step[:, 0] += self._slip_speeds * robot.period
        turn = step[:, 2] * (1 + self._biases[:, 1]) + step[:, 0] * self._biases[:, 2]
        self._odometry[:, :2] = to_world(self._odometry, step[:, :2] * (1 + self._biases[:, :1]))
        self._odometry[:, 2] += turn
        kept = math.exp(-robot.period / _GOAL_ERROR_SECONDS)
        fresh = self._conditions.goal_error * math.sqrt(1 - kept**2) * self._rng.normal(size=self._goal_errors.shape)
        self._goal_errors = kept * self._goal_errors + fresh * self._disturbed[:, None]
        self._step += 1
        self.rig.advance()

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
        lidar, chosen = self._robot.lidar, self._disturbed & active
        cameras = len(self.rig.views) - self.rig.has_main
        if chosen.any():
            self._spoil_cameras(frames, poses, chosen)
        ranges = None
        if lidar and self._lidar and (faces := frames.others[cameras:]):
            ranges = lidar.to_ranges(np.concatenate(faces, axis=1))
            self._lidar.spoil(ranges, chosen)
        intrinsics, sensors = frames.intrinsics, self._sensors
        if frames.depth is None and frames.rgb is not None:
            intrinsics = rescaled(intrinsics, (1, sensors.height, sensors.width), frames.rgb.shape)
        return Readings(
            depth=frames.depth,
            rgb=frames.rgb,
            intrinsics=intrinsics,
            mount=mounts,
            goal=to_robot(poses, goals + self._goal_errors),
            pose=self._odometry,
            velocity=(velocities + self._slip_speeds[:, None] * (1, 0)) * (1 + self._biases[:, :2]),
            delay=self._delays,
            tolerance=_TOLERANCE,
            active=active,
            odometry=self._has_odometry,
            more_depth=frames.others[:cameras],
            ranges=ranges,
        )

    def _spoil_cameras(self, frames: Frames, poses: Floats, chosen: Bools) -> None:
        rig, intrinsics = self.rig, self.rig.intrinsics()
        pictures: list[tuple[Floats | None, Array | None]] = [(depth, None) for depth in frames.others]
        if rig.has_main:
            pictures.insert(0, (frames.depth, frames.rgb))
            intrinsics[0] = frames.intrinsics  # A simulator may not have taken the zoom that it was given.
        for faults, (depth, rgb), eyes, lens in zip(self._cameras, pictures, rig.eyes(poses), intrinsics, strict=False):
            if depth is not None:
                faults.spoil_pixels(depth, eyes, lens, chosen)
            if rgb is not None:
                self._colour.spoil(rgb, chosen)
            faults.drop_and_repeat([stream for stream in (depth, rgb) if stream is not None], chosen, self._step)
