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
        self._robot, self._sensors, self._settings, self._device = robot, sensors, settings, device
        self._motion = Motion(robot, count)  # What the robots would do if nothing were in their way.
        self.poses, self.velocities = self._motion.poses, np.zeros((count, 2))
        self.builds = 0
        """How many worlds it has built."""
        self._mounts, self._zooms, self._offsets = np.zeros((count, 2)), np.ones(count), np.zeros((count, 3))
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
        self._mounts[slot], self._zooms[slot], self._floors[slot] = mount, randomization.zoom, floor
        self.velocities[slot], self._moved[slot] = 0.0, True

    def step(self, commands: Floats) -> Bools:
        world, motion = self._ready_world(), self._motion
        touched = world.drive(motion.advance(commands, collide=False)[0])
        positions, attitudes, self.velocities[:] = world.state()
        self.poses[:, :2], self.poses[:, 2] = (positions - self._offsets)[:, :2], attitudes.as_euler("ZYX")[:, 0]
        self.velocities[touched, 0] = motion.velocities[touched, 0] = motion.accelerations[touched, 0] = 0.0
        self._moved |= touched  # Contact zeroes the speed. Putting the robot down anew also ends its rocking.
        return touched

    def observe(self, wanted: Bools) -> Frames:
        world, count = self._ready_world(), len(wanted)
        mounts = {name: np.tile(view.camera.mount, (count, 1)) for name, view in world.views.items()}
        frames = world.look(mounts | {"main": self._mounts})
        depth, rgb = frames.pop("main", (None, None))
        intrinsics = np.tile(world.views["main"].intrinsics if "main" in world.views else np.zeros(4), (count, 1))
        return Frames(depth, rgb, intrinsics, tuple(np.asarray(other) for other, _ in frames.values()))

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

        robot, sensors = self._robot, self._sensors
        others = enumerate(robot.other_views(sensors))
        views = {
            f"other_{k}": View(camera, kind, camera.intrinsics(kind.width, kind.height)) for k, (camera, kind) in others
        }
        if sensors.depth or sensors.colour:  # Warp has one lens for all robots, so they share the first one's zoom.
            views["main"] = View(robot.camera, sensors, robot.camera.zoomed(sensors, self._zooms)[0])
        return World(Layout(floors, robot, views, len(self.poses), self._settings, self._device))
