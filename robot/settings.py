"""A robot's settings, from a preset or a YAML file."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.robot.bumper import Bumper
from navol.robot.camera import Camera
from navol.robot.dynamics import ANGULAR, LINEAR, LONGEST_DELAY, RATE, Response
from navol.robot.lidar import Lidar
from navol.settings import is_blank, overlay, parse, plain, read_yaml
from navol.types import Footprint, Sensors

_MOUNT_ERROR = 4.0
"""Degrees by which a camera may look higher than is stated."""


@dataclass(frozen=True)
class Robot:
    """A robot that turns on the spot. The defaults are the benchmark's `standard`."""

    footprint: Footprint = Footprint()
    max_speed: float = 0.8
    """m/s."""
    max_reverse_speed: float = field(default=0.0, kw_only=True)
    """m/s. It reverses only to get out of a tight place, and only over floor that it has seen or driven on."""
    max_turn_rate: float = 1.5
    """rad/s."""
    period: float = 0.2
    """Seconds between decisions."""
    linear: Response = LINEAR
    angular: Response = ANGULAR
    delay: float = 0.0
    """Seconds until a command reaches the base."""
    command_levels: tuple[int, int] | None = None
    """If the base takes only some commands: how many speeds and turn rates, evenly spread within the limits."""
    bumper: Bumper | None = None
    safety_filter: bool = field(default=True, kw_only=True)
    """Whether a policy's commands are changed for people, and where the body could not stop short of what was seen."""
    patience: float = field(default=20.0, kw_only=True)
    """Seconds for which it waits for someone who stands in its way, before it looks for another way."""
    camera: Camera | None = Camera()
    """The main one, which also gives colour."""
    more_cameras: tuple[Camera, ...] = ()
    """They give depth alone."""
    lidar: Lidar | None = None

    def __post_init__(self) -> None:
        require(0 < self.max_speed <= 3, f"max_speed must be above 0 and up to 3 m/s, not {self.max_speed}")
        require(0 < self.max_turn_rate <= 10, f"max_turn_rate must be above 0 and up to 10, not {self.max_turn_rate}")
        require(
            0 <= self.max_reverse_speed <= self.max_speed,
            f"max_reverse_speed must be from 0 to max_speed, not {self.max_reverse_speed}",
        )
        require(self.camera or self.lidar, "a robot needs a camera or a lidar")
        require(self.camera or not self.more_cameras, "more_cameras go with a main camera: make one of them `camera`")
        require(all(c.depth for c in self.more_cameras), "more_cameras are depth cameras: only `camera` can have none")
        require(0.05 <= self.period <= 1, f"period must be from 0.05 to 1 s, not {self.period}")
        require(0 <= self.delay <= LONGEST_DELAY, f"delay must be from 0 to {LONGEST_DELAY} s, not {self.delay}")
        require(1 <= self.patience <= 86400, f"patience must be from 1 to 86,400 s, not {self.patience}")
        require(len(self.more_cameras) <= 8, "a robot may have up to 8 more_cameras")
        speeds, turn_rates = self.command_levels or (2, 3)
        require(
            2 <= speeds <= 99 and 3 <= turn_rates <= 99 and turn_rates % 2,
            "command_levels must be 2 to 99 speeds, and an odd number of turn rates from 3 to 99",
        )

    @property
    def cameras(self) -> tuple[Camera, ...]:
        """The main camera, if there is one, and the others."""
        return (self.camera, *self.more_cameras) if self.camera else ()

    @property
    def has_depth(self) -> bool:
        """Whether its main camera gives depth."""
        return self.camera is not None and self.camera.depth

    def blind_range(self, height: float, pitch: float) -> float:
        """Metres in front of the main camera, up to 3, in which it cannot see the floor from that mount."""
        if not self.camera:
            return 0.0
        lowest = np.radians(np.clip(np.degrees(pitch) + self.camera.vertical_fov / 2 - _MOUNT_ERROR, 1, 89))
        return min(height / np.tan(lowest), 3.0)

    @property
    def mount(self) -> tuple[float, float]:
        """That of the main camera, or zeros."""
        return self.camera.mount if self.camera else (0.0, 0.0)

    @property
    def axes(self) -> Floats:
        """The linear and the angular axis, as `respond` takes them."""
        return self.axes_with((1.0, 1.0), (1.0, 1.0))

    def axes_with(self, sluggishness: tuple[float, float], strength: tuple[float, float]) -> Floats:
        linear = self.linear.axis(-self.max_reverse_speed, self.max_speed, sluggishness[0], strength[0])
        return np.stack(
            [linear, self.angular.axis(-self.max_turn_rate, self.max_turn_rate, sluggishness[1], strength[1])]
        )

    @property
    def commands(self) -> Floats:
        """(K, 2) all that a base with `command_levels` takes, in NAVER's order: by speed, then by turn."""
        speeds, turn_rates = self.command_levels or (0, 0)
        turns = sorted(range(-(turn_rates // 2), turn_rates // 2 + 1), key=lambda turn: (abs(turn), -turn))
        shares = [(speed / (speeds - 1), turn / (turn_rates // 2)) for speed in range(speeds) for turn in turns]
        return np.reshape(shares, (-1, 2)) * (self.max_speed, self.max_turn_rate)

    def nearest_commands(self, commands: Floats) -> Floats:
        """Commands (N, 2) that the base takes: rounded to its `command_levels`, if it has those."""
        return np.rint(commands / self.slowest) * self.slowest if self.command_levels else commands

    def other_views(self, sensors: Sensors) -> list[tuple[Camera, Sensors]]:
        """What a simulator draws besides the main camera's frames: the other cameras', and then the lidar's faces."""
        views = [
            (c, Sensors(sensors.width, sensors.height, depth=True)) for c in self.more_cameras if sensors.more_cameras
        ]
        if self.lidar and sensors.lidar:
            views += [(face, Sensors(self.lidar.face_width, 1, depth=True)) for face in self.lidar.faces]
        return views

    @property
    def slowest(self) -> tuple[float, float]:
        """The least speed and turn rate that are worth commanding, given a base's dead band or its `command_levels`."""
        if self.command_levels:
            speeds, turn_rates = self.command_levels
            return self.max_speed / (speeds - 1), self.max_turn_rate / (turn_rates // 2)
        return min(0.06, self.max_speed), min(0.15, self.max_turn_rate)

    @property
    def lags(self) -> tuple[float, float]:
        """Seconds by which the speed and the turn rate trail their commands, without the delay."""
        return 2 * self.linear.damping * self.linear.braking_time, 2 * self.angular.damping * self.angular.braking_time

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
    # A Unitree Go2 under its own walking controller, with a RealSense on its head. The response is a guess.
    "go2": Robot(
        footprint=Footprint(height=0.45, step=0.08, length=0.7, width=0.32),
        max_speed=1.0,
        linear=Response(0.2, 0.18, 0.8, 2.0, 2.5),
        angular=Response(0.15, 0.15, 0.8, 6.0, 6.0),
        camera=Camera(height=0.38, x=0.28, pitch=5),
    ),
    # NAVER's robot, with the dynamics, rate and commands of Janny et al. They give no body, mounts or bumper distances.
    "around": Robot(
        footprint=Footprint(radius=0.27, height=1.0),
        max_speed=0.996,
        max_turn_rate=2.914,
        period=1 / 3,
        command_levels=(4, 7),
        bumper=Bumper(slow_distance=1.1),
        camera=Camera(height=0.55),
        more_cameras=tuple(Camera(height=0.55, yaw=yaw) for yaw in (90, 180, -90)),
    ),
    # The mounts are approximate, and the response is a guess.
    "turtlebot4": Robot(
        footprint=Footprint(radius=0.17, height=0.35),
        max_speed=0.31,
        max_turn_rate=1.9,
        linear=Response(0.15, 0.15, 0.8, 0.9, 0.9),
        angular=Response(0.15, 0.15, 0.8, 5.0, 5.0),
        camera=Camera(horizontal_fov=72, vertical_fov=49, height=0.24, x=-0.06),
        lidar=Lidar(height=0.19, beams=720, near=0.15, x=-0.04, yaw=90),
    ),
    # The Clearpath Jackal of the BARN Challenge, with the lidar on its top plate.
    "jackal": Robot(
        footprint=Footprint(height=0.35, length=0.508, width=0.43),
        max_speed=2.0,
        max_reverse_speed=0.3,
        max_turn_rate=3.0,
        period=0.1,
        linear=Response(0.1, 0.1, 0.8, 4.0, 4.0),
        angular=Response(0.1, 0.1, 0.8, 10.0, 10.0),
        camera=None,
        lidar=Lidar(height=0.3, beams=720, fov=270),
    ),
}


def load_robot(robot: Robot | str | Path) -> Robot:
    """The preset of that name, or the robot in a YAML file. A `Robot` is returned as it is.

    A file holds what differs from the preset that its `base` names, which is `standard` by default.
    """
    if isinstance(robot, Robot):
        return robot
    name = str(robot)
    if name in PRESETS:
        return PRESETS[name]
    require(Path(name).is_file(), f"robot {name!r} is neither a file nor a preset ({', '.join(PRESETS)})")
    given = read_yaml(Path(name))
    base = given.pop("base", "standard")
    require(base in list(PRESETS), f"{name}: base must be a preset ({', '.join(PRESETS)}), not {base!r}")
    require(not is_blank(Path(name), "camera"), f"{name}: camera has no value. For a robot with none, write null")
    under, shape = plain(PRESETS[base]), given.get("footprint")
    if isinstance(shape, dict) and "radius" in shape:
        under["footprint"] |= {"length": None, "width": None}
    robot = parse(Robot, overlay(under, given), name)
    stated = shape.get("radius") if isinstance(shape, dict) and robot.footprint.length else None
    require(stated in (None, robot.footprint.radius), f"{name}: give the footprint a radius, or a length and a width")
    return robot
