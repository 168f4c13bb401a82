"""The interface of a simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from navol.arrays import Array, Bools, Floats
from navol.scenes.floor import Floor
from navol.sim.lighting import Lighting


class Randomization(NamedTuple):
    """Domain randomization: how one robot departs from its settings for one episode."""

    zoom: float = 1.0
    """Multiplies the main camera's focal lengths."""
    sluggishness: tuple[float, float] = (1.0, 1.0)
    """Multiplies the response times of the linear and the angular axis."""
    strength: tuple[float, float] = (1.0, 1.0)
    """Multiplies their limits of acceleration."""
    delay: float = 0.0
    """Seconds added to the time that a command takes to arrive."""
    dead_band: tuple[float, float] = (0.0, 0.0)
    """A commanded speed (m/s) or turn rate (rad/s) that is smaller than this acts as 0."""
    mount_errors: tuple[tuple[float, float, float], ...] = ()
    """Added to the height (m), downward pitch and roll (radians) of each of `Robot.cameras`, or of none."""
    rocking: tuple[tuple[float, float, float], ...] = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    """The amplitude (radians), frequency (Hz) and phase of the sine of the body's pitch, and of that of its roll."""
    lighting: Lighting = Lighting()
    """A simulator may keep to lights of its own."""


class Frames(NamedTuple):
    """What the sensors that are on give. Depth is in metres along the optical axis, and 0 where unknown."""

    depth: Floats | None
    """(N, H, W) from the main camera. A robot with no camera has neither this nor `rgb`."""
    rgb: Array | None
    """(N, H, W, 3) bytes, of the same view as `depth`. Its size may differ."""
    intrinsics: Floats
    """(N, 4) of the main camera."""
    others: tuple[Floats, ...] = ()
    """Depth (N, H, W) for each of the robot's `other_views`."""
    rgb_depth: Floats | None = None
    """The depth (N, H, W) of each pixel of `rgb`, at any range. No policy gets it: people are drawn by it."""


@dataclass(frozen=True)
class SimulatorTraits:
    """What a simulator needs and can do. Its class declares them as `traits`, unless it has these defaults."""

    settings: type | None = None
    """A frozen dataclass, of which the constructor takes one as `settings`. `--simulator-set` changes its fields."""
    uses_gpu: bool = False
    """Whether actors are given GPUs for it. The constructor then takes a torch `device`, such as "cuda:0" or "cpu"."""
    loads_slowly: bool = False
    """Whether a change of scenes stops it for seconds. Actors then stay longer in each, and are given more time."""
    check_installed: Callable[[Any], None] | None = None
    """Given the settings, it raises `NavolError` if this machine lacks something that the simulator needs."""


class Simulator(Protocol):
    """N robots, each alone in its own scene. It is made from a `Robot`, its `Sensors` and N."""

    @property
    def poses(self) -> Floats:
        """(N, 3) in the world frame."""

    @property
    def velocities(self) -> Floats:
        """(N, 2) m/s and rad/s."""

    def expect(self, floors: Sequence[Floor]) -> None:
        """A hint: the floors of the next resets, for a simulator that would rather load several at once."""

    def reset(
        self,
        slot: int,
        floor: Floor,
        pose: tuple[float, float, float],
        mount: tuple[float, float],
        randomization: Randomization = ...,
    ) -> None:
        """Stand one robot at rest at `pose`, with its main camera at a height (m) and downward pitch (radians)."""

    def step(self, commands: Floats) -> Bools:
        """Hold velocity commands (N, 2) for one period. Returns which robots met an obstacle."""

    def observe(self, wanted: Bools) -> Frames:
        """The frames of robots that are not `wanted` may be blank."""
