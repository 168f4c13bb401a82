"""Where the cameras and the lidar of N robots truly are: their mounts, the errors in those, and the body's rocking."""

import math

import numpy as np

from navol.arrays import Floats
from navol.robot.camera import HEIGHT, PITCH, Camera
from navol.robot.settings import Robot
from navol.sim.simulator import Randomization
from navol.types import Sensors


class Rig:
    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        self.has_main = robot.camera is not None and (sensors.depth or sensors.colour)
        self.views: list[tuple[Camera, Sensors]] = robot.other_views(sensors)
        """All that a simulator draws: the main camera's frames if it `has_main`, then the robot's `other_views`."""
        if robot.camera and self.has_main:
            self.views.insert(0, (robot.camera, sensors))
        self._robot, self._sensors = robot, sensors
        self._cameras = [0] * self.has_main + list(range(1, len(robot.cameras))) * sensors.more_cameras
        """For the views that are no faces of the lidar, their places in `Robot.cameras`."""
        self._mounts, self._zooms, self.seconds = np.zeros((count, 2)), np.ones(count), np.zeros(count)
        self._errors = np.zeros((count, len(robot.cameras), 3))
        self._rocking = np.zeros((count, 2, 3))

    def reset(self, slot: int, mount: tuple[float, float], randomization: Randomization) -> None:
        self._mounts[slot], self._zooms[slot], self.seconds[slot] = mount, randomization.zoom, 0.0
        self._errors[slot], self._rocking[slot] = randomization.mount_errors or 0.0, randomization.rocking

    def advance(self) -> None:
        """Let one period pass."""
        self.seconds += self._robot.period

    def main_intrinsics(self) -> Floats:
        """(N, 4), which are zeros for a robot with no camera."""
        camera = self._robot.camera
        return camera.zoomed(self._sensors, self._zooms) if camera else np.zeros((len(self._zooms), 4))

    def intrinsics(self) -> list[Floats]:
        """(N, 4) for each of the `views`."""
        others = self.views[self.has_main :]
        fixed = [np.full((len(self._zooms), 4), camera.intrinsics(kind.width, kind.height)) for camera, kind in others]
        return [self.main_intrinsics(), *fixed] if self.has_main else fixed

    def eyes(self, poses: Floats) -> list[Floats]:
        """For each of the `views`, its true pose (N, 6) as in `Camera.eyes`, on robots at `poses` (N, 3)."""
        amplitudes, frequencies, phases = self._rocking.transpose(2, 0, 1)
        tilts = amplitudes * np.sin(math.tau * frequencies * self.seconds[:, None] + phases)
        eyes = [
            camera.eyes(poses, self._mounts if self.has_main and view == 0 else None, tilts)
            for view, (camera, _) in enumerate(self.views)
        ]
        for eye, camera in zip(eyes, self._cameras, strict=False):
            errors = self._errors[:, camera]
            eye[:, HEIGHT] += np.maximum(errors[:, 0], -eye[:, HEIGHT] / 2)  # A low camera stays above the floor.
            eye[:, PITCH:] += errors[:, 1:]
        return eyes
