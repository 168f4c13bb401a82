"""Which of Isaac Lab's engines to use."""

from dataclasses import dataclass
from typing import Literal

from navol.errors import require


@dataclass(frozen=True)
class IsaacSettings:
    physics: Literal["newton", "physx"] = "newton"
    """Newton runs on any CUDA card, or the CPU. PhysX needs Isaac Sim."""
    renderer: Literal["warp", "rtx"] = "warp"
    """Warp runs wherever Newton does. RTX needs Isaac Sim and a card with ray-tracing cores."""
    physics_rate: float = 60.0
    """Least physics steps in a second."""

    def __post_init__(self) -> None:
        require(30 <= self.physics_rate <= 1000, f"isaac.physics_rate must be from 30 to 1000, not {self.physics_rate}")

    @property
    def needs_isaac_sim(self) -> bool:
        return self.physics == "physx" or self.renderer == "rtx"
