"""The simulator that needs no GPU: Embree for the cameras, and the floor's distances for contact."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np

from navol.arrays import Bools, Floats
from navol.robot.camera import HEIGHT
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.scene import Scene
from navol.sim.lighting import Lighting
from navol.sim.motion import Motion
from navol.sim.renderer import Stage, render
from navol.sim.rig import Rig
from navol.sim.simulator import Frames, Randomization
from navol.types import Sensors


class EmbeddedSimulator:
    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        self._motion, self._rig = Motion(robot, count), Rig(robot, sensors, count)
        self.poses, self.velocities = self._motion.poses, self._motion.velocities
        self._floor_heights, self._lightings = np.zeros(count), [Lighting()] * count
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
        self._rig.reset(slot, mount, randomization)
        self._floor_heights[slot], self._lightings[slot] = floor.scene.floor_z, randomization.lighting
        if self._rig.views:
            stage = self._in_use.get(floor.scene) or Stage(floor.scene)
            self._in_use[floor.scene] = self._stages[slot] = stage
            self._handles[slot] = stage.tracer.handle

    def step(self, commands: Floats) -> Bools:
        self._rig.advance()
        return self._motion.advance(commands, collide=True)[1]

    def observe(self, wanted: Bools) -> Frames:
        rig, handles, pictures = self._rig, self._handles * wanted, []
        for (camera, kind), eyes, intrinsics in zip(rig.views, rig.eyes(self.poses), rig.intrinsics(), strict=True):
            eyes[:, HEIGHT] += self._floor_heights
            pictures.append(render(self._stages, handles, eyes, intrinsics, camera, kind, self._lightings))
        depth, rgb, rgb_depth = pictures.pop(0) if rig.has_main else (None, None, None)
        others = tuple(np.asarray(other) for other, _, _ in pictures)
        return Frames(depth, rgb, rig.main_intrinsics(), others, rgb_depth)
