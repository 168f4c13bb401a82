"""The two ways in which collecting and learning share a run: at the same time, or in turns."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from navol.errors import require
from navol.learner.learner import LearnerSettings
from navol.replay.buffer import ReplayBuffer, ReplaySettings
from navol.replay.epochs import EpochBuffer

NEVER = sys.float_info.max
"""As `push_seconds`, so that only the number of updates decides when weights are published."""


class Schedule(Protocol):
    @property
    def learner(self) -> LearnerSettings:
        """The learner's settings, with its pushes where the schedule needs them."""

    @property
    def chunks_per_version(self) -> float:
        """How many chunks the actors collect with one version before they wait for the next."""

    @property
    def queued_calls(self) -> int:
        """How many chunks each actor is asked for at a time."""

    def check(self) -> None:
        """Refuse settings that cannot work."""

    def replay(self, seed: int, folder: Path) -> Callable[[], ReplayBuffer | EpochBuffer]:
        """A function that opens the buffer, in whichever process is to hold it."""


@dataclass(frozen=True)
class Streaming:
    """Actors never wait. The learner samples a ring of the newest rows, and publishes every few seconds."""

    learner: LearnerSettings
    buffer: ReplaySettings
    chunks_per_version = math.inf
    queued_calls = 2

    def check(self) -> None:
        self.buffer.check_fits_memory()

    def replay(self, seed: int, folder: Path) -> Callable[[], ReplayBuffer]:
        return partial(ReplayBuffer, self.buffer, seed, folder)


@dataclass(frozen=True)
class Alternating:
    """The paper's schedule: each actor collects one chunk, and the learner goes through them `epochs` times."""

    settings: LearnerSettings
    ranks: int
    epochs: int
    chunks_per_version: int
    rows_per_chunk: int
    queued_calls = 1

    @property
    def learner(self) -> LearnerSettings:
        updates = self.epochs * self._rows // self._rows_per_update
        return replace(self.settings, batches_at_once=1, push_updates=updates, push_seconds=NEVER)

    def check(self) -> None:
        require(
            self._rows % self._rows_per_update == 0,
            f"with --epochs a rollout (actors x rollout.environments x rollout.chunk_steps = {self._rows} rows) must "
            f"divide into whole updates (learners x learner.batch_size = {self._rows_per_update} rows)",
        )

    def replay(self, seed: int, folder: Path) -> Callable[[], EpochBuffer]:
        return partial(EpochBuffer, self.chunks_per_version, self.epochs, seed)

    @property
    def _rows(self) -> int:
        return self.chunks_per_version * self.rows_per_chunk

    @property
    def _rows_per_update(self) -> int:
        return self.ranks * self.settings.batch_size
