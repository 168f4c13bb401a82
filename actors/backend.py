"""What a rollout computes with: a simulator and, if it holds one, a GPU."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from navol.planner.cpu_fields import CpuFields
from navol.planner.expert import Planner
from navol.plugins import resolve
from navol.robot.settings import Robot
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.isaac.settings import IsaacSettings
from navol.sim.isaac.simulator import IsaacSimulator
from navol.sim.simulator import Simulator
from navol.sim.startup_check import check_simulator
from navol.types import Footprint, Horizon, Sensors

SIMULATORS = {"embedded": EmbeddedSimulator, "isaac": IsaacSimulator}


@dataclass(frozen=True)
class Backend:
    simulator: str = "embedded"
    """One of `SIMULATORS`, or package.module:Class."""
    isaac: IsaacSettings = IsaacSettings()
    gpu: bool = False
    """Whether the policy, the planner and Isaac use the first GPU that the process is shown."""

    @property
    def simulator_class(self) -> Callable[..., Simulator]:
        return resolve(self.simulator, "simulator", SIMULATORS, "expect", "reset", "step", "observe")

    @property
    def device(self) -> str:
        return "cuda:0" if self.gpu else "cpu"

    @property
    def loads_slowly(self) -> bool:
        """Whether a change of scenes stops the simulator for seconds."""
        return self.simulator == "isaac"

    def new_simulator(self, robot: Robot, sensors: Sensors, count: int) -> Simulator:
        """A simulator of a kind that has passed the start-up check."""
        self._check(robot, sensors)
        return self._open(robot, sensors, count)

    def new_planner(self, footprint: Footprint, horizon: Horizon, count: int) -> Planner:
        """On the GPU if there is one, and numba-cuda with it."""
        if self.gpu and find_spec("numba_cuda"):
            from navol.planner.cuda_fields import CudaFields

            return Planner(CudaFields(footprint, count), horizon, count)
        if self.gpu:
            warnings.warn("the planner runs on the CPU: install navol with the extra `cuda`", stacklevel=1)
        return Planner(CpuFields(footprint, count), horizon, count)

    def _open(self, robot: Robot, sensors: Sensors, count: int) -> Simulator:
        if self.simulator == "isaac":
            return IsaacSimulator(robot, sensors, count, self.isaac, self.device)
        return self.simulator_class(robot, sensors, count)

    @cache  # noqa: B019 (a process has few backends)
    def _check(self, robot: Robot, sensors: Sensors) -> None:
        check_simulator(self._open, robot, sensors, f"the {self.simulator} simulator")
