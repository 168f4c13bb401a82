"""The interface of a simulator."""

from collections.abc import Sequence
from typing import Protocol

from navol.arrays import Array, Bools, Floats
from navol.scenes.floor import Floor


class Simulator(Protocol):
    """N robots, each alone in its own scene."""

    @property
    def poses(self) -> Floats:
        """(N, 3) in the world frame."""

    @property
    def velocities(self) -> Floats:
        """(N, 2) m/s and rad/s."""

    def expect(self, floors: Sequence[Floor]) -> None:
        """A hint: the floors of the next resets, for a simulator that would rather load several at once."""

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], mount: tuple[float, float]) -> None:
        """Stand one robot at rest at `pose`, with its camera at a height (m) and downward pitch (radians)."""

    def step(self, commands: Floats) -> Bools:
        """Hold velocity commands (N, 2) for one period. Returns which robots met an obstacle."""

    def observe(self, wanted: Bools) -> tuple[Floats | None, Array | None]:
        """Depth (N, H, W) and colour (N, H, W, 3), each if its sensor is on. Frames not `wanted` may be blank."""
