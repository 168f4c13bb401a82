"""When an episode ends, and what is recorded of it."""

import math
from dataclasses import dataclass

from navol.types import ARRIVAL_RADIUS


@dataclass(frozen=True)
class Rules:
    """When an episode ends and when it is a success. The defaults are the standard benchmark's, in metres."""

    seconds: float = 120.0
    arrival_radius: float = ARRIVAL_RADIUS
    arrival_speed: float = math.inf
    """The robot has arrived only when its speeds along the world's x and y axes add up to less than this, in m/s."""
    success_radius: float = ARRIVAL_RADIUS
    """An episode is a success if it ends within this distance of the goal, for whatever reason it ends."""
    stuck_seconds: float = math.inf
    stuck_radius: float = 0.5
    """An episode also ends when all positions of the last `stuck_seconds` are within this distance of the robot."""


@dataclass(frozen=True)
class Outcome:
    """How an episode ended. Distances are in metres."""

    number: int
    """The episode's index among the episodes that the rollout was given."""
    scene: str
    success: bool
    contacts: int
    """How many times the robot ran into something."""
    steps: int
    seconds: float
    travelled: float
    geodesic: float
    straight: float
    """The straight-line distance from the start to the goal."""
    final_distance: float
    least_gap: float
    """The smallest distance between the body and an obstacle, measured after each step."""
    touched_person: bool = False
    drove_into_person: bool = False
    """Whether it touched someone with the half that leads, at over 0.1 m/s."""
    least_person_gap: float = math.inf
    """The smallest distance between the body and a person's disc."""
    seconds_near_person: float = 0.0
    """For how long that distance was under 0.5 m."""
