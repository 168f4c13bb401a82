"""The actors that drive robots."""

from typing import Any

import pyarrow as pa

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.report import ChunkReport
from navol.evaluation.validation import validate
from navol.policy.checkpoint import Checkpoint


class RolloutActor:
    def start(self, *arguments: Any) -> None:
        self._collector = Collector(*arguments)
        self._collector.warm_up()

    def collect(self, policy: Checkpoint | None) -> tuple[pa.RecordBatch, ChunkReport]:
        return self._collector.collect(policy)


class ValidationActor:
    def start(self) -> None:
        """There is nothing to build, but the answer shows that the process is up."""

    def validate(self, whole: Checkpoint, trained: Checkpoint, count: int, backend: Backend) -> dict[str, float]:
        return validate(whole.updated(trained), count, backend)
