"""The actors that drive robots."""

from typing import Any

import pyarrow as pa

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.report import ChunkReport
from navol.evaluation.validation import Validation
from navol.policy.checkpoint import Checkpoint


class RolloutActor:
    def start(self, *arguments: Any) -> None:
        self._collector = Collector(*arguments)
        self._collector.warm_up()

    def collect(self, policy: Checkpoint | None) -> tuple[pa.RecordBatch, ChunkReport]:
        return self._collector.collect(policy)


class ValidationActor:
    def start(self, whole: Checkpoint, count: int, backend: Backend) -> None:
        """It begins a validation and drops it, so that no later call takes longer than this one."""
        self._whole, self._count, self._backend = whole, count, backend
        self.begin(whole)

    def begin(self, trained: Checkpoint) -> dict[str, float] | None:
        self._validation = Validation(self._whole.updated(trained), self._count, self._backend)
        return self.advance()

    def advance(self) -> dict[str, float] | None:
        return self._validation.advance()
