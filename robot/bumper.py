"""The software bumper of a real robot's base, which overrules its navigation near obstacles."""

from dataclasses import dataclass

from navol.arrays import kernel
from navol.errors import require


@dataclass(frozen=True)
class Bumper:
    stop_distance: float = 0.05
    """Metres that the body could still go straight ahead, at which its forward speed is held to zero."""
    slow_distance: float = 0.9
    """Metres at which slowing begins. About a second's travel at top speed lets a robot stop in time."""

    def __post_init__(self) -> None:
        require(
            0 <= self.stop_distance < self.slow_distance <= 5, "a bumper needs 0 <= stop_distance < slow_distance <= 5"
        )


@kernel
def speed_limit(top_speed: float, run: float, stop_distance: float, slow_distance: float) -> float:
    """The speed that a bumper allows with a free run of that many metres ahead."""
    return top_speed * min(max((run - stop_distance) / (slow_distance - stop_distance), 0.0), 1.0)
