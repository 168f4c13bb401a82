"""Which versions of a run are validated, and which of them is best."""

from collections import deque
from typing import Any

from navol.policy.checkpoint import Checkpoint
from navol.services.training.checkpoint_folder import CheckpointFolder
from navol.services.training.settings import TrainSettings


class BestVersion:
    """The weights that a run begins or resumes with are validated first, so the best is never worse than those.

    Random weights are left out: they would be the best until the next validation, and a Follower would take them.
    """

    def __init__(self, settings: TrainSettings, folder: CheckpointFolder, newest: int, seconds: float) -> None:
        """`newest` is the number of the newest version, and `seconds` the run's training time so far."""
        self._settings, self._folder = settings.validation, folder
        self._fine_tuning = settings.init is not None
        self.record = folder.best()
        """The best `version`, with its scores and the number of `episodes` behind them."""
        self.scores: dict[str, float] | None = None
        """Of the last validation."""
        self._begun_at, self._validated = seconds, set[int]()
        if self.record and self._is_comparable(self.record):
            self._validated.add(self.record["version"])
            versions = [newest]
        else:  # The best goes first, so that it keeps its title until it is beaten.
            best = self.record["version"] if self.record else folder.last_known_best()
            versions = [best or 0, 0, newest]
        self._waiting = deque(filter(None, map(folder.load, filter(self.lacks, dict.fromkeys(versions)))))

    @property
    def spared(self) -> set[int]:
        """What pruning must keep: the best, those that may prove best, and the weights of --init."""
        versions = {policy.description.version for policy in self._waiting}
        if self.record:
            versions.add(self.record["version"])
        return versions | {0} if self._fine_tuning else versions

    def due(self, newest: Checkpoint, seconds: float, last: bool) -> Checkpoint | None:
        """The policy to validate now. It is given again until its scores are added. `last` says that no newer comes."""
        on_time = last or seconds - self._begun_at >= self._settings.seconds
        if not self._waiting and on_time and self.lacks(newest.description.version):
            self._begun_at = seconds
            self._waiting.append(newest)
        return self._waiting[0] if self._waiting else None

    def lacks(self, version: int) -> bool:
        """Whether a version should have scores, and has none."""
        return bool(self._settings.episodes and (version or self._fine_tuning)) and version not in self._validated

    def add(self, scores: dict[str, float]) -> None:
        """Those of the policy that is due. A robot that fits no validation building has none."""
        policy, best, self.scores = self._waiting.popleft(), self.record, scores
        self._validated.add(policy.description.version)
        if scores and not (best and self._is_comparable(best) and _merit(scores) < _merit(best)):
            self.record = {"version": policy.description.version, "episodes": self._settings.episodes, **scores}
            self._folder.mark_best(policy, self.record)

    def _is_comparable(self, record: dict[str, Any]) -> bool:
        scored = all(isinstance(record.get(name), int | float) for name in ("clean_success", "spl"))
        return scored and record.get("episodes") == self._settings.episodes


def _merit(scores: dict[str, Any]) -> float:
    return scores["clean_success"] + scores["spl"]
