"""What runs a policy's network while it drives: torch or onnxruntime, behind one NumPy interface."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from navol.arrays import Bools, Floats, Rows
from navol.policy.preprocessing import Preprocessing

EngineName = Literal["torch", "onnx"]


@dataclass
class EngineState:
    """What an engine keeps for one batch of robots. Its contents are of the engine's own types."""

    generator: Any = None
    """The source of the network's noise."""
    recurrent: dict[str, Any] = field(default_factory=dict)
    last_step: dict[str, Any] = field(default_factory=dict)


class Engine(Protocol):
    """One loaded network. Several batches of robots can share it, each with its own state."""

    @property
    def model(self) -> Preprocessing:
        """The preprocessing that belongs to the network."""

    def new_state(self, count: int, seed: int) -> EngineState: ...

    def propose(self, inputs: Rows, state: EngineState, wanted: Bools) -> tuple[Floats, Floats]:
        """`Network.propose` for the memory's rows. It updates `state`. Rows that are not `wanted` may hold anything."""

    def perceive(self, inputs: Rows) -> Rows:
        """`Network.perceive`. It is called only if the model `perceives`."""

    def estimate_remaining(self, state: EngineState) -> Floats | None:
        """`Network.estimate_remaining` at the last step."""
