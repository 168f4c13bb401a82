"""Isaac Lab as a `Simulator`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.robot.dynamics import respond_all
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.isaac.launch import launch
from navol.sim.isaac.settings import IsaacSettings
from navol.types import Sensors

if TYPE_CHECKING:
    from navol.sim.isaac.world import World


class IsaacSimulator:
    """The robot's response sets the wheels' speeds, and physics does the rest.

    Isaac cannot add a building to a running world. So a reset to a new floor builds another world, at the next step or
    frame, with the floors that are in use or expected, and the other robots carry on in it as they were.
    """

    def __init__(self, robot: Robot, sensors: Sensors, count: int, settings: IsaacSettings, device: str) -> None:
        launch(settings, device)
        self._robot, self._sensors, self._settings, self._device = robot, sensors, settings, device
        self.poses, self.velocities = np.zeros((count, 3)), np.zeros((count, 2))
        self.builds = 0
        """How many worlds it has built."""
        self._asked, self._accelerations = np.zeros((count, 2)), np.zeros((count, 2))  # The response's own state.
        self._mounts, self._offsets = np.zeros((count, 2)), np.zeros((count, 3))
        self._floors: dict[int, Floor] = {}
        self._expected: Sequence[Floor] = ()
        self._moved = np.zeros(count, bool)
        self._world: World | None = None

    def expect(self, floors: Sequence[Floor]) -> None:
        self._expected = floors

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], mount: tuple[float, float]) -> None:
        self.poses[slot], self._mounts[slot], self._floors[slot], self._moved[slot] = pose, mount, floor, True
        self.velocities[slot] = self._asked[slot] = self._accelerations[slot] = 0.0

    def step(self, commands: Floats) -> Bools:
        world, robot = self._ready_world(), self._robot
        commands, dt = np.ascontiguousarray(commands, np.float64), robot.period / robot.substeps
        touched = world.drive(respond_all(robot.axes, self._asked, self._accelerations, commands, dt, robot.substeps))
        positions, attitudes, self.velocities[:] = world.state()
        self.poses[:, :2], self.poses[:, 2] = (positions - self._offsets)[:, :2], attitudes.as_euler("ZYX")[:, 0]
        self.velocities[touched, 0] = self._asked[touched, 0] = self._accelerations[touched, 0] = 0.0
        self._moved |= touched  # Contact zeroes the speed. Putting the robot down anew also ends its rocking.
        return touched

    def observe(self, wanted: Bools) -> tuple[Floats | None, Array | None]:
        if not (self._sensors.depth or self._sensors.colour):
            return None, None
        depth, rgb = self._ready_world().look(self._mounts)
        if depth is not None:  # A ray that meets nothing is 0 from Warp, and infinite from RTX.
            depth[~((depth >= self._robot.camera.near) & (depth <= self._robot.camera.far))] = 0.0
        return depth, rgb

    def _ready_world(self) -> "World":
        """A world that has every robot where `poses` says."""
        from navol.sim.isaac.layout import Layout
        from navol.sim.isaac.world import World

        world, in_use = self._world, self._floors.values()
        if world is None or not world.alive or not all(floor in world.offsets for floor in in_use):
            world = self._world = None  # So that the two are never in memory together.
            floors = list(dict.fromkeys([*in_use, *self._expected]))
            layout = Layout(floors, self._robot, self._sensors, len(self.poses), self._settings, self._device)
            world = self._world = World(layout)
            self._moved[:], self.builds = True, self.builds + 1
        if len(slots := np.flatnonzero(self._moved)):
            self._offsets[slots] = [world.offsets[self._floors[slot]] for slot in slots.tolist()]
            positions = (self.poses + self._offsets)[slots] * [1, 1, 0]
            world.place(slots, positions, self.poses[slots, 2], self.velocities[slots])
            self._moved[:] = False
        return world
