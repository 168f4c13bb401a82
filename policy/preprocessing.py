"""The part of a model that runs in NumPy, between the observation and the network. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from navol.arrays import Floats, Rows
from navol.policy.noise_schedule import Scheduler
from navol.robot.settings import Robot
from navol.types import GoalKind, Horizon, Observation, Sensors


class Memory(Protocol):
    """What N robots keep between decisions."""

    def update(self, observation: Observation) -> Rows:
        """Take in one step's observation. Returns the network's inputs, each with N rows."""


@dataclass(frozen=True)
class NoSettings:
    pass


class Preprocessing(ABC):
    """Turns observations into a network's inputs, and declares all that the pipeline must know about the model."""

    Settings: ClassVar[type] = NoSettings
    """A frozen dataclass, saved in every checkpoint."""
    sensors: Sensors
    horizon: Horizon = Horizon()
    goal_kinds: tuple[GoalKind, ...] = ("point",)
    perceives: bool = False
    """Whether its perception network adds to the map, on this robot."""
    commands: Floats | None = None
    """(K, 2) if each candidate stands for a velocity command, which is then sent without the MPC."""

    critic_weights: tuple[float, ...] = ()
    """If the critic gives C numbers for each candidate, the weights (C,) with which the selector adds them up."""
    route_weight: float = 0.0
    """Score that a candidate loses for each metre of mean distance from the input `route` (N, H, 2), if any."""
    frustration_weight: float = 0.0
    """Added to `route_weight` for each second of the input `frustration` (N,), if there is one."""
    persistence: float = 0.0
    """Score that a candidate loses for each metre of mean distance from the previous plan."""
    has_navdp_scores: bool = False
    """Whether its scores are on the scale of NavDP's critic, which `stop_threshold` in the HTTP protocol assumes."""

    noise_distribution: Literal["normal", "gumbel"] = "normal"
    """The distribution of the network's input `noise`, for an engine that draws it without torch."""
    renamed_weights: ClassVar[Mapping[str, str]] = {}
    """For each name prefix that older checkpoints use, the present one."""
    optional_parts: ClassVar[Mapping[str, str]] = {}
    """For each setting that can add a part to a trained network, or take it away, the name prefix of its weights."""
    former_settings: ClassVar[Mapping[str, Any]] = {}
    """For settings that older checkpoints lack, the values that describe those."""

    def __init__(self, settings: Any, robot: Robot) -> None:
        super().__init__()
        self.settings, self.robot = settings, robot

    @staticmethod
    def diffusion_scheduler(settings: Any) -> Scheduler | None:
        """The scheduler whose coefficients a checkpoint stores for the network's module `diffusion`, if it has one."""
        return None

    def robot_constants(self) -> Rows:
        """Arrays that follow from the robot. The network has them as buffers, so its graph suits any robot."""
        return {}

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height to which frames of the given size are resized before the memory gets them."""
        return self.sensors.width, self.sensors.height

    @abstractmethod
    def new_memory(self, count: int) -> Memory:
        """An empty memory for `count` robots."""

    @property
    def name(self) -> str:
        """What messages call the model."""
        return type(self).__name__.removesuffix("Preprocessing").lower()
