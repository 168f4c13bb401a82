"""A rollout actor's statistics for one chunk. It is a separate module so that replay need not import torch."""

from dataclasses import dataclass, field


@dataclass
class ChunkReport:
    policy_version: int
    steps: int = 0
    trajectories: int = 0
    """How many episodes ended in the chunk."""
    trajectory_steps: int = 0
    """The total length of those episodes, including their steps in earlier chunks."""
    results: list[tuple[bool, bool]] = field(default_factory=list)
    """For each of those episodes that the policy drove: whether it succeeded, and whether it had a collision."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The time spent in each stage of the rollout, by the stage's name."""

    def count(self, steps: int) -> None:
        """Record that an episode of `steps` steps has ended."""
        self.trajectories += 1
        self.trajectory_steps += steps
