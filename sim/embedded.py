"""The simulator that needs no GPU: Embree for the cameras, and the floor's distances for contact."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.scene import Scene
from navol.sim.motion import Motion
from navol.sim.renderer import Stage, render
from navol.sim.simulator import Frames, Randomization
from navol.types import Sensors


class EmbeddedSimulator:
    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        self._robot, self._sensors, self._motion = robot, sensors, Motion(robot, count)
        self.poses, self.velocities = self._motion.poses, self._motion.velocities
        self._floor_heights, self._mounts, self._zooms = np.zeros(count), np.zeros((count, 2)), np.ones(count)
        self._stages: dict[int, Stage] = {}
        self._handles = np.zeros(count, np.uint64)
        self._in_use: WeakValueDictionary[Scene, Stage] = WeakValueDictionary()

    def expect(self, floors: Sequence[Floor]) -> None:
        """Each scene is loaded by itself, in milliseconds, so there is nothing to gain."""

    def reset(
        self,
        slot: int,
        floor: Floor,
        pose: tuple[float, float, float],
        mount: tuple[float, float],
        randomization: Randomization = Randomization(),
    ) -> None:
        self._motion.reset(slot, floor, pose, randomization)
        self._floor_heights[slot], self._mounts[slot], self._zooms[slot] = (
            floor.scene.floor_z,
            mount,
            randomization.zoom,
        )
        if self._sensors != Sensors():
            stage = self._in_use.get(floor.scene) or Stage(floor.scene)
            self._in_use[floor.scene] = self._stages[slot] = stage
            self._handles[slot] = stage.tracer.handle

    def step(self, commands: Floats) -> Bools:
        return self._motion.advance(commands, collide=True)[1]

    def observe(self, wanted: Bools) -> Frames:
        robot, sensors, count = self._robot, self._sensors, len(wanted)

        def picture(
            camera: Camera, kind: Sensors, intrinsics: Floats, mounts: Floats | None = None
        ) -> tuple[Floats | None, Array | None]:
            eyes = camera.eyes(self.poses, mounts)
            eyes[:, 2] += self._floor_heights
            return render(self._stages, self._handles * wanted, eyes, intrinsics, camera, kind)

        others = (picture(c, kind, c.zoomed(kind, np.ones(count)))[0] for c, kind in robot.other_views(sensors))
        intrinsics = robot.camera.zoomed(sensors, self._zooms)
        main = picture(robot.camera, sensors, intrinsics, self._mounts)
        return Frames(*main, intrinsics, tuple(map(np.asarray, others)))
