"""An agent is whatever can drive in a rollout: a baseline, a class of the user's own, or a checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from navol.actors.drivers import DRIVERS, CheckpointDriver, Driver
from navol.actors.rollout import Rollout
from navol.errors import require
from navol.plugins import is_plugin, resolve
from navol.policy.checkpoint import Checkpoint
from navol.policy.engine import EngineName
from navol.policy.versions import policy_path
from navol.runtime.engines import load_engine
from navol.types import Horizon, Sensors


@dataclass(frozen=True)
class Agent:
    """What a rollout must know before it has a driver, and how to make the driver then."""

    sensors: Sensors
    horizon: Horizon
    new_driver: Callable[[Rollout], Driver]
    batch: int = 25
    """Robots that it drives at once in an evaluation."""

    @staticmethod
    def of(policy: Checkpoint, engine: EngineName = "torch") -> "Agent":
        """It is refused here if its weights do not fit its model."""
        model = load_engine(policy, engine).model
        return Agent(model.sensors, model.horizon, partial(CheckpointDriver, policy=policy, engine=engine))

    @staticmethod
    def named(driver: str) -> "Agent":
        """A baseline, or package.module:Class."""
        kind = resolve(driver, "driver", DRIVERS, "plan", "sensors")
        return Agent(kind.sensors, Horizon(), kind)


def names_a_checkpoint(name: str) -> bool:
    """Whether an agent's name is `pretrained` or a path, and not a baseline or a class. The path must exist."""
    if name in DRIVERS or (is_plugin(name) and not Path(name).exists()):
        return False
    require(
        policy_path(name).exists(),
        f"{name!r} is not a checkpoint, a run folder or a baseline ({', '.join(DRIVERS)})",
    )
    return True
