"""The software bumper of a real robot's base: it limits the commanded speed near obstacles."""

from dataclasses import dataclass

from navol.arrays import kernel
from navol.errors import require


@dataclass(frozen=True)
class Bumper:
    stop_distance: float = 0.05
    """Free distance straight ahead of the body, in metres, at which the forward speed is limited to zero."""
    slow_distance: float = 0.9
    """Free distance in metres at which slowing begins. About one second at top speed lets a robot stop in time."""

    def __post_init__(self) -> None:
        require(
            0 <= self.stop_distance < self.slow_distance <= 5, "a bumper needs 0 <= stop_distance < slow_distance <= 5"
        )


@kernel
def speed_limit(top_speed: float, run: float, stop_distance: float, slow_distance: float) -> float:
    """Return the highest forward speed, in m/s, that the bumper allows with `run` metres free ahead."""
    return top_speed * min(max((run - stop_distance) / (slow_distance - stop_distance), 0.0), 1.0)
