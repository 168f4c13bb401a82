"""The ways in which a real robot's world is not the simulator's. Each is off at 0."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from navol.errors import require_within
from navol.robot.dynamics import LONGEST_DELAY
from navol.scenes.floor import Floor
from navol.scenes.generator.variations import add_obstacles, restyle
from navol.sim.simulator import Randomization
from navol.types import Sensors

_MOST = {"field_of_view": 0.5, "dynamics": 0.5, "command_delay": LONGEST_DELAY, "goal_error": 5, "obstacles": 100}


@dataclass(frozen=True)
class Conditions:
    """The levels are those of `--conditions realistic`, and the shares those of training."""

    share: float = 0.5
    """Share of episodes that have what follows. The others are exact."""
    field_of_view: float = 0.1
    """The main camera's focal length is off by up to this share. The policy is told the true one."""
    dynamics: float = 0.25
    """Response times and limits of acceleration are off by up to this share."""
    command_delay: float = 0.15
    """Commands arrive up to this many seconds later."""
    depth_noise: float = 0.004
    """Standard deviation of depth at 1 m, in metres. As in stereo, it grows with the square of the depth."""
    depth_holes: float = 0.05
    """Share of each depth frame that is missing, in patches."""
    odometry_drift: float = 0.02
    """Standard deviation of odometry's scale, and twice that of its radians of false turn in each metre."""
    goal_error: float = 0.1
    """Standard deviation, in metres along each axis, of a wandering error in where the goal is said to be."""
    lighting: float = 0.4
    """Exposure is off by up to this share, and each colour by a third of it."""
    materials: float = 0.5
    """How far the colours and textures of a scene are changed."""
    obstacles: float = 5.0
    """Boxes and drums that are added for each 100 square metres of floor."""
    no_odometry: float = 0.1
    """Share of all episodes in which the robot has no pose or velocity, as over NavDP's protocol."""

    def __post_init__(self) -> None:
        require_within(self, {field.name: (0, _MOST.get(field.name, 1)) for field in fields(Conditions)}, "conditions.")

    def seen_by(self, sensors: Sensors) -> Self:
        """Without the work of changing colours that nobody reads."""
        return self if sensors.colour else replace(self, materials=0)

    def draw_randomization(self, rng: np.random.Generator) -> Randomization:
        a, b, c, d = (1 + self.dynamics * rng.uniform(-1, 1, 4)).tolist()
        return Randomization(
            1 + self.field_of_view * rng.uniform(-1, 1), (a, b), (c, d), rng.uniform(0, self.command_delay)
        )

    def vary(self, floor: Floor, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()) -> Floor:
        """A floor with added obstacles and other materials."""
        scene = add_obstacles(floor, self.obstacles, rng, keep_clear)
        scene = restyle(scene, self.materials, rng) if self.materials else scene
        return floor if scene is floor.scene else Floor(scene, floor.footprint)


EXACT = Conditions(share=0, no_odometry=0)
