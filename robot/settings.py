"""A robot's settings, from a preset or a YAML file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.robot.camera import Camera
from navol.robot.dynamics import ANGULAR, LINEAR, RATE, Response
from navol.settings import overlay, parse, plain, read_yaml
from navol.types import Footprint


@dataclass(frozen=True)
class Robot:
    """A robot that turns on the spot and does not reverse. The defaults are the benchmark's `standard`."""

    footprint: Footprint = Footprint()
    max_speed: float = 0.8
    """m/s."""
    max_turn_rate: float = 1.5
    """rad/s."""
    period: float = 0.2
    """Seconds between decisions."""
    linear: Response = LINEAR
    angular: Response = ANGULAR
    camera: Camera = Camera()

    def __post_init__(self) -> None:
        require(0 < self.max_speed <= 3, f"max_speed must be above 0 and up to 3 m/s, not {self.max_speed}")
        require(0 < self.max_turn_rate <= 10, f"max_turn_rate must be above 0 and up to 10, not {self.max_turn_rate}")
        require(0.05 <= self.period <= 1, f"period must be from 0.05 to 1 s, not {self.period}")

    @property
    def axes(self) -> Floats:
        """The linear and the angular axis, as `respond` takes them."""
        turn = self.max_turn_rate
        return np.stack([self.linear.axis(0.0, self.max_speed), self.angular.axis(-turn, turn)])

    @property
    def substeps(self) -> int:
        """Integration steps in a period."""
        return int(np.ceil(self.period * RATE - 1e-3))


PRESETS = {
    "standard": Robot(),
    # The Clearpath Dingo of NavDP and NavOL. Their code gives it no body: the radius is their navigation mesh's.
    "dingo": Robot(
        footprint=Footprint(radius=0.25, height=0.4),
        max_speed=0.5,
        max_turn_rate=0.5,
        period=0.15,
        camera=Camera(horizontal_fov=67.757, vertical_fov=41.381, height=0.3, near=0.01, far=100.0),
    ),
}


def load_robot(name: str) -> Robot:
    """A preset, or a YAML file of what differs from `standard`."""
    if name in PRESETS:
        return PRESETS[name]
    require(Path(name).is_file(), f"robot {name!r} is neither a file nor a preset ({', '.join(PRESETS)})")
    return parse(Robot, overlay(plain(Robot()), read_yaml(Path(name))), name)
