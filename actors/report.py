"""What a rollout actor says of each chunk. It stands alone so that replay can take chunks without importing torch."""

from dataclasses import dataclass, field


@dataclass
class ChunkReport:
    policy_version: int
    steps: int = 0
    trajectories: int = 0
    """Episodes that ended in the chunk."""
    trajectory_steps: int = 0
    """Their whole length."""
    results: list[tuple[bool, bool]] = field(default_factory=list)
    """For each of them that the policy drove: whether it succeeded, and whether it touched something."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Where the time went."""

    def count(self, steps: int) -> None:
        """An episode of that length has ended."""
        self.trajectories, self.trajectory_steps = self.trajectories + 1, self.trajectory_steps + steps
