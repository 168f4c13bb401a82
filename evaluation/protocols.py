"""The rules that episodes are scored by: our own, or those of the two published benchmarks."""

from dataclasses import dataclass, replace
from typing import Literal

from navol.actors.rules import Rules

ProtocolName = Literal["standard", "navol", "navdp"]


@dataclass(frozen=True)
class Protocol:
    rules: Rules = Rules()
    published: bool = False
    """Whether SPL uses the straight line as the best route, and episodes that seem blocked are driven anyway."""
    table: str | None = None
    """The file name of the per-scene table of results that the benchmark's authors use."""
    robot: str = "standard"
    """The robot preset for drivers that do not have a robot of their own."""


_PUBLISHED = Rules(arrival_radius=1.0, arrival_speed=0.5, success_radius=1.0, stuck_seconds=4.35, stuck_radius=0.1)
PROTOCOLS: dict[ProtocolName, Protocol] = {
    "standard": Protocol(),
    "navol": Protocol(_PUBLISHED, True, "metric_pointgoal_eval_distillation.csv", "dingo"),
    "navdp": Protocol(replace(_PUBLISHED, success_radius=1.5), True, "metric.csv", "dingo"),
}
