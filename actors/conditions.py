"""Domain randomization: the ways in which the real world differs from the simulator. A value of 0 turns one off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from navol.errors import require_within
from navol.robot.dynamics import LONGEST_DELAY
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.glazing import glass_panes
from navol.scenes.generator.variations import add_obstacles, restyle, with_solids
from navol.sim.lighting import Lighting
from navol.sim.simulator import Randomization
from navol.types import Sensors

_MOST = {
    "field_of_view": 0.5,
    "tilt_error": 15,
    "height_error": 0.5,
    "pitch_offset": 15,
    "rocking": 15,
    "dynamics": 0.5,
    "command_delay": LONGEST_DELAY,
    "delay_error": LONGEST_DELAY,
    "minimum_range": 2,
    "body_returns": 32,
    "goal_error": 5,
    "obstacles": 100,
    "glass": 100,
    "people": 50,
}
_WIDEST_DEAD_BAND = 0.05, 0.1
"""m/s and rad/s."""
_ROCKING_HERTZ = 1.0, 3.0


@dataclass(frozen=True)
class Conditions:
    """Domain randomization. The default levels are those of `--conditions realistic`, and the shares are training's."""

    share: float = 0.5
    """Share of episodes that are randomized by the settings below. The others have no noise or variation."""
    field_of_view: float = 0.1
    """Largest relative error of the main camera's focal length. The policy is given the true focal length."""
    tilt_error: float = 3.0
    """Largest error, in degrees, of each camera's pitch and of its roll. The robot is not told of it."""
    height_error: float = 0.05
    """Largest error of each camera's height, in metres. The robot is not told of it."""
    pitch_offset: float = 0.0
    """A further error of exactly this many degrees in each camera's pitch, up or down at random."""
    rocking: float = 2.0
    """Largest amplitude, in degrees, at which the body pitches and rolls with its sensors, 1 to 3 times a second."""
    dynamics: float = 0.25
    """Largest relative error of the response times and the acceleration limits."""
    command_delay: float = 0.3
    """Largest extra delay of commands, in seconds."""
    delay_error: float = 0.1
    """Largest error, in seconds, of the delay that the robot is told it has."""
    dead_band: float = 0.06
    """Largest share of the top speed and turn rate under which a command acts as 0, up to 0.05 m/s and 0.1 rad/s."""
    wheel_slip: float = 1.0
    """Largest share of the commanded motion that the odometry counts although contact prevented it."""
    depth_noise: float = 0.004
    """Standard deviation of depth at 1 m, in metres. As in stereo, it grows with the square of the depth."""
    depth_holes: float = 0.05
    """Share of each depth frame that is missing, in patches."""
    floor_holes: float = 0.05
    """Share of the floor that gives no depth, as a shiny one does, in fixed patches 0.5 to 1 m across."""
    false_pixels: float = 0.0005
    """Share of the pixels that have a random depth from 0.3 to 4 m."""
    mixed_pixels: float = 0.5
    """Share of the pixels at a jump in depth of over 0.3 m that have a random depth between its two sides."""
    minimum_range: float = 0.4
    """Largest distance, in metres, under which a camera gives no depth, whatever its `near` says."""
    dropped_frames: float = 0.02
    """Share of each camera's frames that are all zeros."""
    repeated_frames: float = 0.05
    """Share of each camera's frames that are the previous one again."""
    body_returns: int = 4
    """Largest number of sectors, 2 to 5 degrees wide, in which the lidar sees the robot's own body."""
    missing_beams: float = 0.03
    """Share of the lidar's beams that give no range."""
    odometry_drift: float = 0.02
    """Standard deviation of the odometry's scale error. That of the heading drift, in rad per metre, is half of it."""
    goal_error: float = 0.1
    """Standard deviation, in metres along each axis, of a slowly changing error in the goal's position."""
    lighting: float = 0.4
    """Largest relative change of exposure. Each colour channel also changes, by up to a third of this."""
    lights: float = 1.0
    """Share of the randomized episodes that have other lights, shadows and glare. Isaac keeps to its own."""
    colour_noise: float = 0.02
    """Largest standard deviation of a colour frame's noise, as a share of white."""
    blur: float = 0.5
    """Largest share of its neighbours that is mixed into each pixel of a colour frame."""
    materials: float = 0.5
    """How strongly the colours and textures of a scene are changed, from 0 to 1."""
    obstacles: float = 5.0
    """Number of boxes and drums that are added per 100 square metres of floor."""
    no_odometry: float = 0.1
    """Share of all episodes in which the robot gets no pose or velocity, as in NavDP's protocol."""
    glass: float = 4.0
    """Glass doors and panels that are added per 100 square metres. Training adds them only for a perception network."""
    people: float = 0.0
    """People who walk about, per 100 square metres, in all episodes."""

    def __post_init__(self) -> None:
        require_within(self, {field.name: (0, _MOST.get(field.name, 1)) for field in fields(Conditions)}, "conditions.")

    def seen_by(self, sensors: Sensors) -> Self:
        """Return these conditions without material changes if `sensors` has no colour camera, to save the work."""
        return self if sensors.colour else replace(self, materials=0)

    def draw_randomization(self, robot: Robot, rng: np.random.Generator) -> Randomization:
        sluggishness, strength = (1 + self.dynamics * rng.uniform(-1, 1, (2, 2))).tolist()
        zoom = 1 + self.field_of_view * rng.uniform(-1, 1)
        delay = rng.uniform(0, self.command_delay)
        dead_band = rng.uniform(0, self.dead_band) * np.array([robot.max_speed, robot.max_turn_rate])
        tilt, cameras = math.radians(self.tilt_error), len(robot.cameras)
        errors = rng.uniform(-1, 1, (cameras, 3)) * (self.height_error, tilt, tilt)
        errors[:, 1] += np.copysign(math.radians(self.pitch_offset), rng.uniform(-1, 1, cameras))
        slowest, fastest = _ROCKING_HERTZ
        rocking = rng.uniform((0, slowest, 0), (math.radians(self.rocking), fastest, math.tau), (2, 3))
        looks = rng.spawn(1)[0]
        return Randomization(
            zoom=zoom,
            sluggishness=tuple(sluggishness),
            strength=tuple(strength),
            delay=delay,
            dead_band=tuple(np.minimum(dead_band, _WIDEST_DEAD_BAND).tolist()),
            mount_errors=tuple(map(tuple, errors.tolist())),
            rocking=tuple(map(tuple, rocking.tolist())),
            lighting=Lighting.draw(looks) if looks.random() < self.lights else Lighting(),
        )

    def vary(self, floor: Floor, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()) -> Floor:
        """Return `floor` with added obstacles and other materials. No obstacle is put on the points `keep_clear`."""
        # Looks have their own random numbers, so that drivers with and without colour meet the same obstacles.
        scene, looks = add_obstacles(floor, self.obstacles, rng, keep_clear), rng.spawn(1)[0]
        scene = restyle(scene, self.materials, looks) if self.materials else scene
        return floor if scene is floor.scene else Floor(scene, floor.footprint)

    def glaze(self, floor: Floor, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()) -> Floor:
        """Return `floor` with the added glass."""
        panes = glass_panes(floor, self.glass, rng, keep_clear) if self.glass else []
        return Floor(with_solids(floor.scene, panes), floor.footprint) if panes else floor


EXACT = Conditions(share=0, no_odometry=0, glass=0)
