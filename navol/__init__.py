"""Train robots to navigate unmapped buildings by online imitation. Each public name is imported at its first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from navol.actors.drivers import Driver as Driver
    from navol.actors.rollout import Rollout as Rollout
    from navol.errors import NavolError as NavolError
    from navol.policy.model import Model as Model
    from navol.robot.camera import Camera as Camera
    from navol.robot.settings import Robot as Robot
    from navol.runtime.navigator import Decision as Decision
    from navol.runtime.navigator import Navigator as Navigator
    from navol.runtime.remote.follower import Follower as Follower
    from navol.sim.simulator import Frames as Frames
    from navol.sim.simulator import Randomization as Randomization
    from navol.sim.simulator import Simulator as Simulator
    from navol.sim.simulator import SimulatorTraits as SimulatorTraits
    from navol.types import Footprint as Footprint
    from navol.types import Horizon as Horizon
    from navol.types import Observation as Observation
    from navol.types import Plan as Plan
    from navol.types import Sensors as Sensors

_NAMES = {
    "actors.drivers": ["Driver"],
    "actors.rollout": ["Rollout"],
    "errors": ["NavolError"],
    "policy.model": ["Model"],
    "runtime.navigator": ["Decision", "Navigator"],
    "robot.camera": ["Camera"],
    "robot.settings": ["Robot"],
    "runtime.remote.follower": ["Follower"],
    "sim.simulator": ["Frames", "Randomization", "Simulator", "SimulatorTraits"],
    "types": ["Footprint", "Horizon", "Observation", "Plan", "Sensors"],
}
_HOMES = {name: f"navol.{module}" for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'navol' has no attribute {name!r}")
    try:
        return getattr(import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        if error.name == "torch" or str(error.name).startswith("navol."):
            raise ModuleNotFoundError(f"navol.{name} needs all of navol, and only navol-robot is installed") from error
        raise
