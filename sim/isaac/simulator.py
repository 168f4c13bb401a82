"""Isaac Lab as a `Simulator`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from navol.arrays import Bools, Floats
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.isaac.launch import check_installed, launch
from navol.sim.isaac.settings import IsaacSettings
from navol.sim.motion import Motion
from navol.sim.rig import Rig
from navol.sim.simulator import Frames, Randomization, SimulatorTraits
from navol.types import Sensors

if TYPE_CHECKING:
    from navol.sim.isaac.world import World


class IsaacSimulator:
    """The robot's response sets the wheels' speeds, and physics does the rest.

    Isaac cannot add a building to a running world. So a reset to a new floor builds another world, at the next step or
    frame, with the floors that are in use or expected, and the other robots carry on in it as they were.
    """

    traits = SimulatorTraits(IsaacSettings, uses_gpu=True, loads_slowly=True, check_installed=check_installed)

    def __init__(self, robot: Robot, sensors: Sensors, count: int, settings: IsaacSettings, device: str) -> None:
        launch(settings, device)
        self._robot, self._settings, self._device = robot, settings, device
        self._rig = Rig(robot, sensors, count)
        self._motion = Motion(robot, count)  # What the robots would do if nothing were in their way.
        self.poses, self.velocities = self._motion.poses, np.zeros((count, 2))
        self.builds = 0
        """How many worlds it has built."""
        self._offsets = np.zeros((count, 3))
        self._floors: dict[int, Floor] = {}
        self._expected: Sequence[Floor] = ()
        self._moved = np.zeros(count, bool)
        self._world: World | None = None

    def expect(self, floors: Sequence[Floor]) -> None:
        self._expected = floors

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
        self._floors[slot] = floor
        self.velocities[slot], self._moved[slot] = 0.0, True

    def step(self, commands: Floats) -> Bools:
        world, motion = self._ready_world(), self._motion
        self._rig.advance()
        touched = world.drive(motion.advance(commands, collide=False)[0])
        positions, attitudes, self.velocities[:] = world.state()
        self.poses[:, :2], self.poses[:, 2] = (positions - self._offsets)[:, :2], attitudes.as_euler("ZYX")[:, 0]
        self.velocities[touched, 0] = motion.velocities[touched, 0] = motion.accelerations[touched, 0] = 0.0
        self._moved |= touched  # Contact zeroes the speed. Putting the robot down anew also ends its rocking.
        return touched

    def observe(self, wanted: Bools) -> Frames:
        world, rig = self._ready_world(), self._rig
        frames = world.look(dict(zip(world.views, rig.eyes(np.zeros_like(self.poses)), strict=True)))
        depth, rgb, rgb_depth = frames.pop("main", (None, None, None))
        intrinsics = np.tile(world.views["main"].intrinsics if rig.has_main else np.zeros(4), (len(wanted), 1))
        others = tuple(np.asarray(other) for other, _, _ in frames.values())
        return Frames(depth, rgb, intrinsics, others, rgb_depth)

    def _ready_world(self) -> "World":
        """A world that has every robot where `poses` says."""
        world, in_use = self._world, self._floors.values()
        if world is None or not world.alive or not all(floor in world.offsets for floor in in_use):
            world = self._world = None  # So that the two are never in memory together.
            world = self._world = self._build(list(dict.fromkeys([*in_use, *self._expected])))
            self._moved[:], self.builds = True, self.builds + 1
        if len(slots := np.flatnonzero(self._moved)):
            self._offsets[slots] = [world.offsets[self._floors[slot]] for slot in slots.tolist()]
            positions = (self.poses + self._offsets)[slots] * [1, 1, 0]
            world.place(slots, positions, self.poses[slots, 2], self.velocities[slots])
            self._moved[:] = False
        return world

    def _build(self, floors: list[Floor]) -> "World":
        from navol.sim.isaac.layout import Layout, View
        from navol.sim.isaac.world import World

        rig, views = self._rig, {}
        for number, ((camera, kind), intrinsics) in enumerate(zip(rig.views, rig.intrinsics(), strict=True)):
            # Warp has one lens for all robots, so they share the first one's zoom.
            views["main" if rig.has_main and number == 0 else f"other_{number}"] = View(camera, kind, intrinsics[0])
        return World(Layout(floors, self._robot, views, len(self.poses), self._settings, self._device))
