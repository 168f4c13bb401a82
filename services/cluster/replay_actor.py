"""The actor that holds the replay buffer."""

from collections.abc import Callable

import pyarrow as pa

from navol.actors.report import ChunkReport
from navol.replay.buffer import ReplayBuffer
from navol.replay.epochs import EpochBuffer, EpochPosition


class ReplayActor:
    def start(self, open_buffer: Callable[[], ReplayBuffer | EpochBuffer]) -> None:
        self._buffer = open_buffer()

    def add(self, number: int, chunk: tuple[pa.RecordBatch, ChunkReport]) -> int:
        return self._buffer.add(number, chunk[0])

    def sample(self, count: int, place: EpochPosition, ranks: int | None = None) -> pa.RecordBatch | None:
        return self._buffer.sample(count, place, ranks)
