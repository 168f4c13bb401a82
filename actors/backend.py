"""What a rollout computes with: a simulator and, if it holds one, a GPU."""

from dataclasses import dataclass
from typing import Literal

from navol.planner.expert import Planner
from navol.robot.settings import Robot
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.isaac.settings import IsaacSettings
from navol.sim.simulator import Simulator
from navol.types import Horizon, Sensors

SimulatorName = Literal["embedded", "isaac"]


@dataclass(frozen=True)
class Backend:
    simulator: SimulatorName = "embedded"
    isaac: IsaacSettings = IsaacSettings()
    gpu: bool = False
    """Whether the policy, the planner and Isaac use the first GPU that the process is shown."""

    @property
    def device(self) -> str:
        return "cuda:0" if self.gpu else "cpu"

    @property
    def loads_slowly(self) -> bool:
        """Whether a change of scenes stops the simulator for seconds."""
        return self.simulator == "isaac"

    def new_simulator(self, robot: Robot, sensors: Sensors, count: int) -> Simulator:
        return EmbeddedSimulator(robot, sensors, count)

    def new_planner(self, radius: float, horizon: Horizon, count: int) -> Planner:
        return Planner(radius, horizon, count)
