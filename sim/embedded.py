"""The simulator that needs no GPU: Embree for the camera, and the floor's clearance for contact."""

import math
from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np
from numba.typed import List

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import wrap
from navol.grid import Grid, empty_grid, sample
from navol.robot.dynamics import respond
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.scene import Scene
from navol.sim.renderer import Stage, render
from navol.types import Sensors


class EmbeddedSimulator:
    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        self._robot, self._sensors, self._axes = robot, sensors, robot.axes
        self.poses, self.velocities = np.zeros((count, 3)), np.zeros((count, 2))
        self._accelerations = np.zeros((count, 2))
        self._cameras = np.zeros((count, 2))  # Height in the world, and pitch.
        self._clearances = List([empty_grid()] * count)
        self._stages: dict[int, Stage] = {}
        self._handles = np.zeros(count, np.uint64)
        self._in_use: WeakValueDictionary[Scene, Stage] = WeakValueDictionary()

    def expect(self, floors: Sequence[Floor]) -> None:
        """Each scene is loaded by itself, in milliseconds, so there is nothing to gain."""

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], mount: tuple[float, float]) -> None:
        self.poses[slot], self.velocities[slot], self._accelerations[slot] = pose, 0.0, 0.0
        self._cameras[slot] = floor.scene.floor_z + mount[0], mount[1]
        self._clearances[slot] = floor.clearance
        if self._sensors.depth or self._sensors.colour:
            stage = self._in_use.get(floor.scene) or Stage(floor.scene)
            self._in_use[floor.scene] = self._stages[slot] = stage
            self._handles[slot] = stage.tracer.handle

    def step(self, commands: Floats) -> Bools:
        robot = self._robot
        return _advance(
            self.poses,
            self.velocities,
            self._accelerations,
            np.ascontiguousarray(commands, np.float64),
            self._clearances,
            robot.footprint.radius,
            self._axes,
            robot.period / robot.substeps,
            robot.substeps,
        )

    def observe(self, wanted: Bools) -> tuple[Floats | None, Array | None]:
        views = np.column_stack([self.poses[:, :2], self._cameras[:, 0], self.poses[:, 2], self._cameras[:, 1]])
        return render(self._stages, self._handles * wanted, views, self._robot.camera, self._sensors)


@kernel
def _advance(
    poses: Floats,
    velocities: Floats,
    accelerations: Floats,
    commands: Floats,
    clearances: list[Grid],
    radius: float,
    axes: Floats,
    dt: float,
    substeps: int,
) -> Bools:
    contacts = np.zeros(len(poses), np.bool_)
    for n in range(len(poses)):
        clearance, pose, velocity, acceleration = clearances[n], poses[n], velocities[n], accelerations[n]
        for _ in range(substeps):
            for k in range(2):
                velocity[k], acceleration[k] = respond(axes[k], velocity[k], acceleration[k], commands[n, k], dt)
            pose[2] = wrap(pose[2] + velocity[1] * dt)
            x, y = pose[0] + velocity[0] * dt * math.cos(pose[2]), pose[1] + velocity[0] * dt * math.sin(pose[2])
            # A robot that was put down overlapping something may still drive away from it.
            if sample(clearance, x, y) < min(radius, sample(clearance, pose[0], pose[1])):
                velocity[0] = acceleration[0] = 0.0
                contacts[n] = True
            else:
                pose[0], pose[1] = x, y
    return contacts
