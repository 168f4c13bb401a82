"""A rollout that goes on for ever, through the episodes of training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from navol.actors.backend import Backend
from navol.actors.conditions import Conditions
from navol.actors.curriculum import training_episodes
from navol.actors.rollout import Rollout
from navol.actors.rules import Rules
from navol.errors import require_within
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.generator.buildings import TRAINING_SEEDS
from navol.scenes.scene import Scene
from navol.types import Horizon, Sensors

TRAINING_RULES = Rules(stuck_seconds=10.0)
"""By then a robot that goes nowhere has taught all it can."""
_BRIEF_STAY, _SHORT_STAY, _LONG_STAY = 4, 16, 512
"""Episodes in a scene. A network that reads colour would learn the looks of a few buildings by heart."""
_LIMITS = {
    "environments": (1, 2048),
    "chunk_steps": (1, 512),
    "policy_share": (0, 1),
    "colour_alone": (0, 1),
    "scenes_at_once": (1, 64),
    "episodes_per_scene": (_BRIEF_STAY, 10**9),
    "buildings": (1, 10**6),
}


@dataclass(frozen=True)
class RolloutSettings:
    environments: int = 64
    """Robots that each actor simulates at once."""
    chunk_steps: int = 32
    """Steps of all of them in one chunk."""
    policy_share: float = 0.8
    """Share of episodes that the policy drives. --driver has the rest."""
    colour_alone: float = 0.65
    """Share of episodes in which a policy with a perception network gets no depth from the main camera."""
    scenes_at_once: int = 4
    """Scenes that each actor mixes its episodes from."""
    episodes_per_scene: int | None = None
    """Episodes in each before it takes others. By default 16; 4 in generated ones for perception; 512 on Isaac."""
    buildings: int | None = None
    """Without --scenes, train in this many generated buildings. By default new ones keep coming."""
    mounts: MountRange = MountRange()
    conditions: Conditions = Conditions()

    def __post_init__(self) -> None:
        require_within(self, _LIMITS, "rollout.")


def training_rollout(
    settings: RolloutSettings,
    robot: Robot,
    sensors: Sensors,
    horizon: Horizon,
    scenes: Sequence[Scene],
    backend: Backend,
    rules: Rules,
    seed: int,
    rng: np.random.Generator,
    *,
    perceives: bool = False,
) -> Rollout:
    """The run's `seed` chooses what all of its rollouts share, and `rng` the rest.

    Only a policy that `perceives` meets glass.
    """
    usual = _BRIEF_STAY if perceives and not scenes else _SHORT_STAY
    stay = settings.episodes_per_scene or (_LONG_STAY if backend.traits.loads_slowly else usual)
    conditions, buildings = settings.conditions.seen_by(sensors), TRAINING_SEEDS
    conditions = conditions if perceives else replace(conditions, glass=0)
    if settings.buildings:
        buildings = buildings[np.random.default_rng(seed).integers(len(buildings) // 2) :][: settings.buildings]
    episodes = training_episodes(
        scenes, robot, settings.mounts, rng, settings.scenes_at_once, stay, conditions, buildings, sensors.colour
    )
    count = settings.environments
    return Rollout(episodes, robot, sensors, horizon, count, backend, rules, conditions, int(rng.integers(2**62)))
