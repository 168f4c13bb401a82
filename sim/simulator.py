"""The interface of a simulator."""

from collections.abc import Callable
from typing import Protocol

from navol.arrays import Array, Bools, Floats
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors


class Simulator(Protocol):
    """N robots, each alone in its own scene."""

    @property
    def poses(self) -> Floats:
        """(N, 3) in the world frame."""

    @property
    def velocities(self) -> Floats:
        """(N, 2) m/s and rad/s."""

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], mount: tuple[float, float]) -> None:
        """Stand one robot at rest at `pose`, with its camera at a height (m) and downward pitch (radians)."""

    def step(self, commands: Floats) -> Bools:
        """Hold velocity commands (N, 2) for one period. Returns which robots met an obstacle."""

    def observe(self, wanted: Bools) -> tuple[Floats | None, Array | None]:
        """Depth (N, H, W) and colour (N, H, W, 3), each if its sensor is on. Frames not `wanted` may be blank."""


SIMULATORS: dict[str, Callable[[Robot, Sensors, int], Simulator]] = {"embedded": EmbeddedSimulator}
