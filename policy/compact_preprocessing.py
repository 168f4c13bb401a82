"""The settings of `compact`, and its inputs: a scan and a route from the obstacle memory."""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Rows
from navol.errors import require, require_within
from navol.mapping.cells import SCAN_BINS
from navol.mapping.ground_view import FRAME_SIZE
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.views import thinned
from navol.policy.noise_schedule import Scheduler
from navol.policy.preprocessing import Preprocessing
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors


@dataclass(frozen=True)
class CompactSettings:
    depth_size: tuple[int, int] = (80, 32)
    """Width and height of the simulated frames."""
    depth: bool = True
    """Whether it reads the robot's depth cameras, all of them."""
    lidar: bool = True
    """Whether it reads the robot's lidar, if there is one."""
    colour: bool = False
    """Whether the policy itself reads the main camera's colour too, at `depth_size`."""
    route: bool = True
    """Whether the memory also offers its best route through what has been seen."""
    local_map: bool | None = None
    """Whether the policy reads the free, occupied and unknown cells within 6 m. By default, without `route`."""
    perception: bool | None = None
    """Whether a network finds obstacles in the main camera's colour. By default, with `route` and without `colour`."""
    perception_width: int = 32
    """Channels in its fine layers."""
    width: int = 256
    """Width of the encoder, which runs once for each decision."""
    blocks: int = 2
    """Residual blocks in the encoder."""
    head_width: int = 128
    """Width of the denoiser and of the critic, which run once for each candidate."""
    denoising_steps: int = 4
    candidates: int = 8
    regret_weight: float = 1.0
    """Score lost for each unit of predicted regret. Predicted safety counts 1."""
    route_weight: float = 1.5
    """Score lost for each metre of mean distance from the memory's route."""
    frustration_weight: float = 2.0
    """Added to `route_weight` for each second by which the robot has fallen behind on that route."""
    persistence: float = 0.7
    """Score lost for each metre of mean distance from the previous plan."""

    def __post_init__(self) -> None:
        require(all(8 <= side <= 2048 for side in self.depth_size), "depth_size must be two numbers from 8 to 2048")
        require(2 <= self.perception_width <= 256, "perception_width must be from 2 to 256")
        if self.local_map is None:
            object.__setattr__(self, "local_map", not self.route)
        if self.perception is None:
            object.__setattr__(self, "perception", self.route and not self.colour)
        sizes = {"width": 4096, "head_width": 4096, "blocks": 32, "denoising_steps": 100, "candidates": 256}
        weights = ("regret_weight", "route_weight", "frustration_weight", "persistence")
        require_within(self, {name: (1, most) for name, most in sizes.items()} | dict.fromkeys(weights, (0, 1000)))


class CompactPreprocessing(Preprocessing):
    Settings = CompactSettings
    settings: CompactSettings
    horizon = Horizon(count=12, spacing=0.2)
    renamed_weights = {"eye.": "rgb_encoder.", "odometer.": "distance_head."}  # noqa: RUF012
    optional_parts = {"perception": "perception.", "local_map": "map_encoder."}  # noqa: RUF012
    former_settings = {"perception": False, "local_map": False}  # noqa: RUF012

    def __init__(self, settings: CompactSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        self.perceives = bool(settings.perception and robot.camera)
        depth, colour = settings.depth and (robot.has_depth or not robot.camera), settings.colour or self.perceives
        require(
            ((depth or colour) and robot.camera) or (settings.lidar and robot.lidar),
            "compact needs depth, a lidar, or colour with `perception: true`",
        )
        require(robot.camera or not settings.colour, "this compact policy reads colour, and the robot has no camera")
        size = FRAME_SIZE if self.perceives and not depth else settings.depth_size
        colour_size = FRAME_SIZE if self.perceives else None
        self.sensors = Sensors(*size, depth, colour, settings.depth, settings.lidar, colour_size)
        self.critic_weights = 1.0, -settings.regret_weight
        self.route_weight, self.frustration_weight = settings.route_weight, settings.frustration_weight
        self.persistence = settings.persistence

    @staticmethod
    def diffusion_scheduler(settings: CompactSettings) -> Scheduler:
        """It trains on just the noise levels that sampling visits."""
        return Scheduler("DDIMScheduler", settings.denoising_steps, settings.denoising_steps, "sample")

    def robot_constants(self) -> Rows:
        body = self.robot.footprint
        angles = (np.arange(SCAN_BINS) + 0.5) * math.tau / SCAN_BINS - math.pi
        bearings = np.column_stack([np.cos(angles), np.sin(angles)])
        to_the_sides = np.divide((body.half_length, body.half_width), np.abs(bearings)).min(1)
        constants = {
            "bearings": bearings,
            "outline": to_the_sides if body.length else np.full(SCAN_BINS, body.radius),
            "half_width": [body.half_width],
            "velocity_limits": [self.robot.max_speed, self.robot.max_turn_rate],
        }
        return {name: np.array(values, np.float32) for name, values in constants.items()}

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        return thinned(width, height, self.sensors)

    def new_memory(self, count: int) -> ObstacleMemory:
        settings = self.settings
        colour_size = settings.depth_size if settings.colour else None
        return ObstacleMemory(self.robot, self.horizon, count, settings.route, colour_size, bool(settings.local_map))
