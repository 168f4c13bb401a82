"""Domain randomization: the ways in which the real world differs from the simulator. A value of 0 turns one off."""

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
    """Domain randomization. The default levels are those of `--conditions realistic`, and the shares are training's."""

    share: float = 0.5
    """Share of episodes that are randomized by the settings below. The others have no noise or variation."""
    field_of_view: float = 0.1
    """Largest relative error of the main camera's focal length. The policy is given the true focal length."""
    dynamics: float = 0.25
    """Largest relative error of the response times and the acceleration limits."""
    command_delay: float = 0.15
    """Largest extra delay of commands, in seconds."""
    depth_noise: float = 0.004
    """Standard deviation of depth at 1 m, in metres. As in stereo, it grows with the square of the depth."""
    depth_holes: float = 0.05
    """Share of each depth frame that is missing, in patches."""
    odometry_drift: float = 0.02
    """Standard deviation of the odometry's scale error. That of the heading drift, in rad per metre, is half of it."""
    goal_error: float = 0.1
    """Standard deviation, in metres along each axis, of a slowly changing error in the goal's position."""
    lighting: float = 0.4
    """Largest relative change of exposure. Each colour channel also changes, by up to a third of this."""
    materials: float = 0.5
    """How strongly the colours and textures of a scene are changed, from 0 to 1."""
    obstacles: float = 5.0
    """Number of boxes and drums that are added per 100 square metres of floor."""
    no_odometry: float = 0.1
    """Share of all episodes in which the robot gets no pose or velocity, as in NavDP's protocol."""

    def __post_init__(self) -> None:
        require_within(self, {field.name: (0, _MOST.get(field.name, 1)) for field in fields(Conditions)}, "conditions.")

    def seen_by(self, sensors: Sensors) -> Self:
        """Return these conditions without material changes if `sensors` has no colour camera, to save the work."""
        return self if sensors.colour else replace(self, materials=0)

    def draw_randomization(self, rng: np.random.Generator) -> Randomization:
        sluggishness, strength = (1 + self.dynamics * rng.uniform(-1, 1, (2, 2))).tolist()
        zoom = 1 + self.field_of_view * rng.uniform(-1, 1)
        delay = rng.uniform(0, self.command_delay)
        return Randomization(zoom, tuple(sluggishness), tuple(strength), delay)

    def vary(self, floor: Floor, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()) -> Floor:
        """Return `floor` with added obstacles and other materials. No obstacle is put on the points `keep_clear`."""
        scene = add_obstacles(floor, self.obstacles, rng, keep_clear)
        scene = restyle(scene, self.materials, rng) if self.materials else scene
        return floor if scene is floor.scene else Floor(scene, floor.footprint)


EXACT = Conditions(share=0, no_odometry=0)
