"""The actor that holds the replay buffer."""

from pathlib import Path

import pyarrow as pa

from navol.actors.report import ChunkReport
from navol.replay.buffer import ReplayBuffer, ReplaySettings


class ReplayActor:
    def start(self, settings: ReplaySettings, seed: int, folder: Path) -> None:
        self._buffer = ReplayBuffer(settings, seed, folder)

    def add(self, number: int, chunk: tuple[pa.RecordBatch, ChunkReport]) -> int:
        return self._buffer.add(number, chunk[0])

    def sample(self, count: int) -> pa.RecordBatch | None:
        return self._buffer.sample(count)
