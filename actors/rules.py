"""When an episode ends, and what is recorded of it."""

import math
from dataclasses import dataclass

from navol.types import ARRIVAL_RADIUS


@dataclass(frozen=True)
class Rules:
    """The defaults are the standard benchmark's. Distances are in metres."""

    seconds: float = 120.0
    arrival_radius: float = ARRIVAL_RADIUS
    arrival_speed: float = math.inf
    """The robot has not arrived until its speeds along the world's two axes add up to less."""
    success_radius: float = ARRIVAL_RADIUS
    """However the episode ended."""
    stuck_seconds: float = math.inf
    stuck_radius: float = 0.5
    """It also ends once the robot is this near to everywhere that it has been for `stuck_seconds`."""


@dataclass(frozen=True)
class Outcome:
    """How an episode ended. Distances are in metres."""

    number: int
    """Its place among the episodes that the rollout was given."""
    scene: str
    success: bool
    contacts: int
    """How many times the robot ran into something."""
    steps: int
    seconds: float
    travelled: float
    geodesic: float
    straight: float
    """From the start to the goal, as the crow flies."""
    final_distance: float
    least_gap: float
    """Between the body and any obstacle, after any step."""
