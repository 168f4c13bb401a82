"""The settings of `naver`, and its inputs: one scan of ranges from the present frames."""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Rows
from navol.errors import require, require_within
from navol.mapping.perception import Perception, keep_nearest
from navol.mapping.views import thinned
from navol.policy.preprocessing import Preprocessing
from navol.robot.settings import Robot
from navol.types import Horizon, Observation, Sensors

SCAN_BINS = 180
INPUTS = SCAN_BINS + 8
_SCAN_RANGE = 6.0


@dataclass(frozen=True)
class NaverSettings:
    depth_size: tuple[int, int] = (64, 16)
    """Width and height of the simulated frames that the scan is made of."""
    width: int = 128
    """Width of the features and the recurrent state."""

    def __post_init__(self) -> None:
        require(all(8 <= side <= 2048 for side in self.depth_size), "depth_size must be two numbers from 8 to 2048")
        require_within(self, {"width": (8, 4096)})


class NaverPreprocessing(Preprocessing):
    Settings = NaverSettings
    settings: NaverSettings
    horizon = Horizon(count=6, spacing=0.2)
    noise_distribution = "gumbel"

    def __init__(self, settings: NaverSettings, robot: Robot) -> None:
        require(robot.has_depth or robot.lidar, "naver needs a depth camera or a lidar")
        require(robot.command_levels, "naver needs a robot with command_levels, such as `around`")
        super().__init__(settings, robot)
        self.sensors = Sensors(*settings.depth_size, depth=True, more_cameras=True, lidar=True)
        self.commands = robot.commands

    def robot_constants(self) -> Rows:
        """Where each command would lead if it were held. Those arcs are drawn in reports, and not followed."""
        seconds = np.arange(1, self.horizon.count + 1) * self.horizon.spacing / self.robot.max_speed
        lengths, turns = self.robot.commands.T[..., None] * seconds
        chords = lengths * np.sinc(turns / math.tau) * np.exp(0.5j * turns)
        return {"arcs": np.stack([chords.real, chords.imag], axis=-1).astype(np.float32)}

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        return thinned(width, height, self.sensors)

    def new_memory(self, count: int) -> "_Scanner":
        return _Scanner(self.robot, count)


class _Scanner:
    """It keeps no map, since the network is recurrent."""

    def __init__(self, robot: Robot, count: int) -> None:
        self._robot, self._perception = robot, Perception(robot, count)

    def update(self, observation: Observation) -> Rows:
        """`inputs` (N, INPUTS): the nearness of obstacles anticlockwise from astern, goal, velocity, last command."""
        robot, count = self._robot, len(observation.goal)
        nearest = np.full((count, SCAN_BINS, 2), np.inf)
        keep_nearest(nearest, self._perception.look(observation), math.tau)
        ranges = nearest[..., 0].clip(max=_SCAN_RANGE)
        nearness = 3 * np.exp(robot.footprint.half_width - ranges) - 1
        distance = np.linalg.norm(observation.goal, axis=1, keepdims=True).clip(1e-3)
        goal = [observation.goal / distance, np.log1p(distance) - 1.5, distance.clip(max=3) / 3]
        limits = robot.max_speed, robot.max_turn_rate
        motion = [observation.velocity / limits, observation.command / limits]
        return {"inputs": np.hstack([nearness, *goal, *motion], dtype=np.float32), "first": observation.first}
