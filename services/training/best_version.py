"""Which versions of a run are validated, and which of them is best."""

from collections import deque
from typing import Any

from navol.policy.checkpoint import Checkpoint
from navol.services.training.checkpoint_folder import CheckpointFolder
from navol.services.training.settings import TrainSettings


class BestVersion:
    """Chooses the policy versions to validate, and records the best one.

    The weights that a run starts or resumes with are validated first, so the best is never worse than those. Random
    initial weights are left out: they would be the best until the next validation, and a Follower would load them.
    """

    def __init__(self, settings: TrainSettings, folder: CheckpointFolder, newest: int, seconds: float) -> None:
        """`newest` is the number of the newest version, and `seconds` the run's training time so far."""
        self._settings, self._folder = settings.validation, folder
        self._fine_tuning = settings.init is not None
        self._basis = {"episodes": self._settings.episodes} | ({"in_scenes": True} if settings.scenes else {})
        self.record = folder.best()
        """The best `version`, with its scores and the number of `episodes` behind them."""
        self.scores: dict[str, float] | None = None
        """The scores of the latest validation, or None before the first."""
        self._begun_at = seconds
        self._validated = set[int]()
        if self.record and self._is_comparable(self.record):
            self._validated.add(self.record["version"])
            versions = [newest]
        else:  # Validate the previous best first, so that it stays the best until another version beats it.
            best = self.record["version"] if self.record else folder.last_known_best()
            versions = [best or 0, 0, newest]
        self._waiting = deque(filter(None, map(folder.load, filter(self.lacks, dict.fromkeys(versions)))))

    @property
    def spared(self) -> set[int]:
        """The versions that pruning must keep: the best, those that wait for validation, and the weights of --init."""
        versions = {policy.description.version for policy in self._waiting}
        if self.record:
            versions.add(self.record["version"])
        return versions | {0} if self._fine_tuning else versions

    def due(self, newest: Checkpoint, seconds: float, last: bool) -> Checkpoint | None:
        """Return the policy to validate now, or None. The same one is returned until `add` is given its scores.

        `seconds` is the run's training time so far. `last` says that `newest` is the run's final version.
        """
        on_time = last or seconds - self._begun_at >= self._settings.seconds
        if not self._waiting and on_time and self.lacks(newest.description.version):
            self._begun_at = seconds
            self._waiting.append(newest)
        return self._waiting[0] if self._waiting else None

    def lacks(self, version: int) -> bool:
        """Whether a version should have scores, and has none."""
        return bool(self._settings.episodes and (version or self._fine_tuning)) and version not in self._validated

    def add(self, scores: dict[str, float]) -> int:
        """Record the validation scores of the policy that `due` returned, and mark it as the best if it is.

        `scores` is empty if the robot fits in no validation building. Returns the policy's version.
        """
        policy = self._waiting.popleft()
        best = self.record
        self.scores = scores
        self._validated.add(policy.description.version)
        if scores and not (best and self._is_comparable(best) and _ranking_score(scores) < _ranking_score(best)):
            self.record = {"version": policy.description.version, **self._basis, **scores}
            self._folder.mark_best(policy, self.record)
        return policy.description.version

    def _is_comparable(self, record: dict[str, Any]) -> bool:
        scored = all(isinstance(record.get(name), int | float) for name in ("clean_success", "spl"))
        return scored and all(record.get(name) == self._basis.get(name) for name in ("episodes", "in_scenes"))


def _ranking_score(scores: dict[str, Any]) -> float:
    return sum(scores.get(prefix + name, 0) for prefix in ("", "colour_") for name in ("clean_success", "spl"))
