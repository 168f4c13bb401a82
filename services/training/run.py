"""The bookkeeping of a training run, whichever processes do its work: counters, versions, the budget and the status."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from navol.actors.report import ChunkReport
from navol.errors import require
from navol.evaluation.report.page import report_page
from navol.evaluation.validation import Trials, mean_scores
from navol.files import write_atomically
from navol.learner.learner import LearnerState, Round
from navol.policy.checkpoint import Checkpoint
from navol.replay.buffer import ReplayBuffer
from navol.replay.epochs import EpochBuffer
from navol.replay.shards import Shards
from navol.scenes.library import Library
from navol.services.metrics import Status
from navol.services.run_files import read_history, read_summary
from navol.services.training.best_version import BestVersion
from navol.services.training.exporters import TensorBoardWriter
from navol.services.training.gains import Gains
from navol.services.training.run_folder import RunFolder, Tally
from navol.services.training.settings import TrainSettings
from navol.settings import plain
from navol.text import say

_RECENT_SECONDS = 60.0
_RECORD_SECONDS = 5.0
_STOP_SECONDS = 20.0
"""For which a run that is asked to stop still waits for validation. Schedulers commonly kill after 30."""


class Run:
    def __init__(
        self,
        settings: TrainSettings,
        folder: RunFolder,
        scenes: Library,
        teachers: dict[str, Checkpoint],
        state: LearnerState,
        tally: Tally,
    ) -> None:
        """`teachers` are the checkpoints that `settings.teaching` names."""
        self.settings, self.schedule = settings, settings.schedule
        self.folder, self.scenes, self.teachers = folder, scenes, teachers
        self.state, self.tally = state, tally
        self.watchers: list[Callable[[Status], None]] = []
        """Shown the status about once a second."""
        self.stop_signal: int | None = None
        self._gives_up_at = math.inf
        self.actors = 0
        self.slowest_start = 0.0
        """The most seconds that any of its processes has taken to start."""
        # Chunks that were stored after the last save have used numbers too.
        tally.numbers_used = max([tally.numbers_used, *Shards(folder.replay).numbers()])
        self._tensorboard = TensorBoardWriter(folder.path / "tensorboard")
        self.best = BestVersion(settings, folder.checkpoints, state.policy.description.version, tally.seconds)
        self.gains = Gains(folder.path, settings.validation.episodes, bool(settings.scenes))
        self._began: float | None = None
        self._ticked = self._recorded = -math.inf
        self._results: deque[tuple[bool, bool]] = deque(maxlen=200)
        self._history = deque([self._counts()])
        self._latest: Status = {}
        self._fresh_chunks = 0
        self.status = self._measure("starting")
        """Replaced whole, so other threads may read it."""

    @property
    def policy(self) -> Checkpoint:
        return self.state.policy

    @property
    def begun(self) -> bool:
        """Whether a chunk has come since the command started."""
        return self._began is not None

    @property
    def progress(self) -> float:
        return min(self.settings.progress(self.tally.seconds, self.tally.labelled_steps), 1.0)

    @property
    def chunks_wanted(self) -> float:
        """How many more chunks the newest version is to collect."""
        return self.schedule.chunks_per_version - self._fresh_chunks

    @property
    def ending(self) -> bool:
        """A rollout that is whole when the budget runs out is learnt from first."""
        return (self.progress >= 1 and self.chunks_wanted > 0) or self.stop_signal is not None

    @property
    def complete(self) -> bool:
        """Whether an earlier command has spent the budget and left nothing to do, not even a validation."""
        has_best = self.best.record is not None or not self.best.lacks(self.policy.description.version)
        return self.ending and has_best and read_summary(self.folder.path).get("state") == "finished"

    @property
    def hurried(self) -> bool:
        """Whether a stop can wait no longer for validation."""
        return time.monotonic() >= self._gives_up_at

    def stop(self, signal: int) -> None:
        """Ask the run to save and end. If it is asked again, it does not wait for validation."""
        self._gives_up_at = time.monotonic() + (_STOP_SECONDS if self.begun and not self.stop_signal else 0)
        self.stop_signal = signal

    def new_replay(self, seed: int) -> Callable[[], ReplayBuffer | EpochBuffer]:
        """A function that opens the replay buffer, in place of any earlier one, in the process that calls it."""
        self._fresh_chunks = 0
        return self.schedule.replay(seed, self.folder.replay)

    def new_number(self) -> int:
        """A number for a chunk or a collector, which no other in the run has."""
        self.tally.numbers_used += 1
        return self.tally.numbers_used

    def record_chunk(self, actor: int, report: ChunkReport, replay_rows: int) -> None:
        tally = self.tally
        if self._began is None:
            self.folder.write_settings(plain(self.settings))  # Only now, so that none that cannot start is kept.
            self._began = time.monotonic() - tally.seconds - sum(report.seconds.values())
        tally.seconds = time.monotonic() - self._began
        tally.labelled_steps += report.steps
        tally.trajectories += report.trajectories
        tally.trajectory_steps += report.trajectory_steps
        for part, seconds in report.seconds.items():
            tally.actor_seconds[f"{actor}/{part}"] = tally.actor_seconds.get(f"{actor}/{part}", 0.0) + seconds
        self._results += report.results
        self._fresh_chunks += report.policy_version == self.policy.description.version
        self._latest |= {
            "replay_rows": replay_rows,
            "policy_lag": self.policy.description.version - report.policy_version,
        }

    def record_restart(self, role: str) -> None:
        self.tally.restarts[role] = self.tally.restarts.get(role, 0) + 1

    def publish(self, round: Round) -> None:
        """Make a round's weights the next version, on disk first."""
        version = self.policy.description.version
        numbers: list[Any] = [
            *round.losses.values(),
            *round.state.policy.weights.values(),
            *round.state.optimiser.values(),
        ]
        require(
            all(np.isfinite(number).all() for number in numbers),
            f"the loss or the weights stopped being finite after version {version}, and were not published: "
            "resume with a lower --learner.learning-rate",
        )
        state = replace(round.state, policy=self.policy.updated(round.state.policy))
        self.tally.samples += round.samples
        self.folder.save(state, self.tally)
        self.state, self._latest["loss"], self._fresh_chunks = state, round.losses, 0
        self.folder.checkpoints.prune(self.settings.keep_versions, self.best.spared)

    def to_validate(self, last: bool) -> Checkpoint | None:
        """The policy whose scores `best` is waiting for. `last` says that no more versions will come."""
        return None if self.hurried else self.best.due(self.policy, self.tally.seconds, last)

    def record_validation(self, trials: Trials) -> None:
        """Take in the trials of the policy that `to_validate` gave."""
        self.gains.add(self.best.add(mean_scores(trials)), trials)

    def announce_last_validation(self) -> None:
        if self.to_validate(last=True):
            skip = "; Ctrl-C again skips that" if self.stop_signal else ""
            say(f"Training has ended with version {self.policy.description.version}. Validating it{skip}")

    def tick(self) -> None:
        """Bring the status up to date. It may be called as often as is handy."""
        now = time.monotonic()
        if self._began is None or now - self._ticked < 1:
            return
        self._ticked = now
        if not self.ending:
            self.tally.seconds = now - self._began
        self.status = self._measure("training")
        for watcher in self.watchers:
            watcher(self.status)
        if now - self._recorded >= _RECORD_SECONDS:
            self._recorded = now
            self._record()

    def finish(self) -> None:
        self.folder.save(self.state, self.tally)
        version = self.policy.description.version
        if self.best.lacks(version):
            say(f"Version {version} is not validated yet. It will be when the run resumes")
        self.status = self._measure("finished" if self.progress >= 1 and not self.best.lacks(version) else "stopped")
        self._record()
        path = self.folder.path
        write_atomically(
            path / "report.html", report_page(path.name, read_history(path), self.policy.description.robot)
        )

    def fail(self) -> None:
        self.status = self._measure("failed")
        self.folder.write_failure(self.status)

    def _record(self) -> None:
        self.folder.write_summary(self.status)
        self._tensorboard.add(self.status)

    def _counts(self) -> tuple[float, ...]:
        tally = self.tally
        return tally.seconds, tally.labelled_steps, tally.trajectories, tally.trajectory_steps, self.state.updates

    def _measure(self, state: str) -> Status:
        tally, results = self.tally, self._results
        self._history.append(self._counts())
        while tally.seconds - self._history[1][0] >= _RECENT_SECONDS:
            self._history.popleft()
        seconds, steps, trajectories, trajectory_steps, updates = np.subtract(
            self._history[-1], self._history[0]
        ).tolist()
        return {
            "state": state,
            "seconds": tally.seconds,
            "progress": self.progress,
            "labelled_steps": tally.labelled_steps,
            "trajectories": tally.trajectories,
            "trajectories_per_hour": _ratio(3600 * tally.trajectories, tally.seconds) or 0.0,
            "mean_trajectory_steps": _ratio(tally.trajectory_steps, tally.trajectories),
            "steps_per_second": _ratio(tally.labelled_steps, tally.seconds),
            "recent_trajectories_per_hour": _ratio(3600 * trajectories, seconds),
            "recent_trajectory_steps": _ratio(trajectory_steps, trajectories),
            "recent_steps_per_second": _ratio(steps, seconds),
            "recent_updates_per_second": _ratio(updates, seconds),
            "success_rate": fmean(success for success, _ in results) if results else None,
            "contact_rate": fmean(touched for _, touched in results) if results else None,
            "updates": self.state.updates,
            "samples_per_step": _ratio(tally.samples, tally.labelled_steps),
            "policy_version": self.policy.description.version,
            "best_version": self.best.record and self.best.record["version"],
            "actors": self.actors,
            "restarts": dict.fromkeys(("rollout", "replay", "learner"), 0) | tally.restarts,
            "actor_seconds": dict(tally.actor_seconds),
            **self._latest,
            **({} if self.best.scores is None else {"validation": self.best.scores}),
        }


def _ratio(amount: float, per: float) -> float | None:
    return amount / per if per else None
