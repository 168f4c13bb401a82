"""What a rollout computes with: a simulator and, if it holds one, a GPU."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from navol.errors import require
from navol.planner.cpu_fields import CpuFields
from navol.planner.expert import Planner
from navol.plugins import resolve
from navol.robot.settings import Robot
from navol.settings import assignments, parse, plain
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.isaac.simulator import IsaacSimulator
from navol.sim.simulator import Simulator, SimulatorTraits
from navol.sim.startup_check import check_simulator
from navol.types import Footprint, Horizon, Sensors

SIMULATORS = {"embedded": EmbeddedSimulator, "isaac": IsaacSimulator}
_checked: set[tuple[str, Robot, Sensors]] = set()
"""The kinds of simulator that have passed the start-up check in this process."""


@dataclass(frozen=True)
class Backend:
    simulator: str = "embedded"
    """One of `SIMULATORS`, or package.module:Class."""
    settings: Any = None
    """The simulator's settings, if it declares any. None stands for their defaults."""
    gpu: bool = False
    """Whether the policy, the planner and the simulator, if it can, use the first GPU that the process is shown."""

    def configured(self, changes: Sequence[str], *groups: Any) -> "Backend":
        """A copy with the simulator's settings: the one of `groups` that has its class, with NAME=VALUE `changes`."""
        kind = self.traits.settings
        if kind is None:
            require(not changes, f"the {self.simulator} simulator has no settings for --simulator-set to change")
            return self
        given = next((plain(group) for group in groups if type(group) is kind), {})
        return replace(self, settings=parse(kind, given | assignments(changes, "--simulator-set"), "--simulator-set"))

    @property
    def simulator_class(self) -> Callable[..., Simulator]:
        return resolve(self.simulator, "simulator", SIMULATORS, "expect", "reset", "step", "observe")

    @property
    def traits(self) -> SimulatorTraits:
        return getattr(self.simulator_class, "traits", SimulatorTraits())

    @property
    def device(self) -> str:
        return "cuda:0" if self.gpu else "cpu"

    def check_installed(self) -> None:
        """Refuse a simulator that cannot start on this machine."""
        if self.traits.check_installed:
            self.traits.check_installed(self._arguments.get("settings"))

    def new_simulator(self, robot: Robot, sensors: Sensors, count: int) -> Simulator:
        """A simulator of a kind that has passed the start-up check."""
        self._check(robot, sensors)
        return self._open(robot, sensors, count)

    def new_planner(self, footprint: Footprint, horizon: Horizon, count: int) -> Planner:
        """A planner on the GPU if there is one and numba-cuda is installed, and otherwise on the CPU."""
        if self.gpu and find_spec("numba_cuda"):
            from navol.planner.cuda_fields import CudaFields

            return Planner(CudaFields(footprint, count), horizon, count)
        if self.gpu:
            warnings.warn("the planner runs on the CPU: install navol with the extra `cuda`", stacklevel=1)
        return Planner(CpuFields(footprint, count), horizon, count)

    @property
    def _arguments(self) -> dict[str, Any]:
        """The keyword arguments that the simulator's traits ask for."""
        traits, arguments = self.traits, dict[str, Any]()
        if traits.settings:
            arguments["settings"] = self.settings or traits.settings()
        if traits.uses_gpu:
            arguments["device"] = self.device
        return arguments

    def _open(self, robot: Robot, sensors: Sensors, count: int) -> Simulator:
        return self.simulator_class(robot, sensors, count, **self._arguments)

    def _check(self, robot: Robot, sensors: Sensors) -> None:
        if (kind := (repr(self), robot, sensors)) not in _checked:  # A user's settings need not be hashable.
            check_simulator(self._open, robot, sensors, f"the {self.simulator} simulator")
            _checked.add(kind)
