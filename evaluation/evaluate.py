"""Driving a policy or a baseline through episodes."""

from collections.abc import Callable, Sequence

from navol.actors.backend import Backend
from navol.actors.drivers import Driver, ExpertDriver, StraightDriver
from navol.actors.rollout import Outcome, Rollout
from navol.planner.episodes import Episode
from navol.policy.driver import PolicyDriver
from navol.policy.model import Model
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors

BASELINES: dict[str, Callable[[Rollout], Driver]] = {
    "expert": ExpertDriver,
    "straight": lambda rollout: StraightDriver(rollout.horizon),
}
_ROBOTS = 32


def drive(
    policy: Model | str, episodes: Sequence[Episode], robot: Robot, seed: int = 0, backend: Backend = Backend()
) -> list[Outcome]:
    """The outcome of each episode, in their order, under a model or the baseline of that name."""
    count = min(len(episodes), _ROBOTS)
    if isinstance(policy, str):
        rollout = Rollout(iter(episodes), robot, Sensors(), Horizon(), count, backend)
        driver = BASELINES[policy](rollout)
    else:
        rollout = Rollout(iter(episodes), robot, policy.sensors, policy.horizon, count, backend)
        driver = PolicyDriver(policy.to(backend.device), count, seed)
    outcomes = []
    while rollout.active.any():
        outcomes += rollout.advance(driver.plan(rollout.observe()).waypoints)
    return sorted(outcomes, key=lambda outcome: outcome.number)
