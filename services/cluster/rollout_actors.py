"""The actors that drive robots."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.report import ChunkReport
from navol.evaluation.validation import Trials, Validation
from navol.policy.checkpoint import Checkpoint
from navol.scenes.scene import Scene


class RolloutActor:
    def start(self, *arguments: Any) -> None:
        self._collector = Collector(*arguments)
        self._collector.warm_up()

    def collect(self, policy: Checkpoint | None) -> tuple[pa.RecordBatch, ChunkReport]:
        return self._collector.collect(policy)


class ValidationActor:
    def start(self, whole: Checkpoint, count: int, backend: Backend, scenes: Sequence[Scene]) -> None:
        """It begins a validation and drops it, so that no later call takes longer than this one."""
        self._whole, self._validation = whole, Validation(whole.description.robot, count, backend, scenes)
        self.begin(whole, baseline=False)

    def begin(self, trained: Checkpoint, baseline: bool) -> Trials | None:
        self._validation.begin(self._whole.updated(trained), baseline)
        return self.advance()

    def advance(self) -> Trials | None:
        return self._validation.advance()
