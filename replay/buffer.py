"""The replay buffer: it keeps the newest rows, samples them uniformly, and limits the samples per inserted row."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from navol.arrays import Array, kernel
from navol.errors import require
from navol.replay.epochs import EpochPosition
from navol.replay.rows import from_arrow, to_arrow
from navol.replay.shards import Shards

_MAX_REPLY_BYTES = 32e6
"""The most bytes that all learner ranks together get at a time. At this size the overhead of a call is negligible."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_TILE = 32
"""How many rows are gathered at a time, so that their cache misses overlap."""


@dataclass(frozen=True)
class ReplaySettings:
    megabytes: float = 256.0
    """Size of the buffer in memory. Its copy on disk is as large. When it is full, the oldest rows are dropped."""
    samples_per_insert: float = 10.0
    """The most samples that the learner may draw for each inserted row. At this limit it waits for new rows."""

    def __post_init__(self) -> None:
        require(0 < self.megabytes < math.inf, f"replay.megabytes must be above 0, not {self.megabytes}")
        require(
            self.samples_per_insert > 0, f"replay.samples_per_insert must be above 0, not {self.samples_per_insert}"
        )

    def check_fits_memory(self) -> None:
        """Raise NavolError if the buffer is larger than the memory of this machine or of its container.

        The buffer fills slowly, so without this check the run would fail only hours later.
        """
        limits = [psutil.virtual_memory().total]
        with suppress(OSError, ValueError):  # It holds "max" if there is no limit.
            limits.append(int(_CONTAINER_LIMIT.read_text()))
        require(
            self.megabytes * 1e6 < min(limits),
            f"replay.megabytes is {self.megabytes:,.0f}, and this machine has {min(limits) / 1e6:,.0f} MB of memory: "
            "lower it",
        )


class ReplayBuffer:
    """A ring buffer of rows that takes and gives Arrow record batches.

    Rows are copied in, because a batch that came through Ray would pin its memory in the object store. With a
    `folder`, chunks are also kept there, and a new buffer on that folder opens with them.
    """

    def __init__(self, settings: ReplaySettings, seed: int, folder: Path | None = None) -> None:
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._ring: Array = np.empty((0, 0), np.uint8)
        """(capacity, bytes per row). A row is contiguous, so a sample has one cache miss and not one per column."""
        self._offsets: Array = np.zeros(1, np.uint64)
        """The byte offset of each column within a row, followed by the length of the row."""
        self._layouts: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
        self._schema: pa.Schema | None = None
        self._written = 0
        self._allowance = 0.0
        self._chunk_ends: dict[int, int] = {}
        # Load the kernel now: a slow first sample would make the buffer look as if it had hung.
        _gather(np.empty((1, 1), np.uint8), np.empty(0, np.int64), self._offsets, np.empty(0, np.uint8))
        self._shards = None if folder is None else Shards(folder)
        for number, batch in self._shards or ():
            self._insert(number, batch)

    def __len__(self) -> int:
        return min(self._written, len(self._ring))

    def add(self, number: int, batch: pa.RecordBatch) -> int:
        """Store a chunk, unless one of that number is held already. Returns how many rows the buffer has."""
        if number not in self._chunk_ends:
            if self._schema is not None and not batch.schema.equals(self._schema):
                raise ValueError(
                    f"a chunk's columns differ from the buffer's:\n{batch.schema}\nagainst\n{self._schema}"
                )
            if self._shards:
                self._shards.write(number, batch)
            self._insert(number, batch)
            self._allowance += len(batch) * self._settings.samples_per_insert
        return len(self)

    def sample(self, count: int, place: EpochPosition | None = None, ranks: int | None = None) -> pa.RecordBatch | None:
        """Return `count` rows drawn with replacement, or None if the caller must wait for more. `place` is ignored.

        If `ranks` gives the number of learner ranks, the result may be a multiple of `count` rows: one rank's share of
        the samples that are allowed now, up to `_MAX_REPLY_BYTES` for all ranks together.
        """
        if self._allowance < count:
            return None
        if ranks:
            count *= max(int(min(self._allowance, _MAX_REPLY_BYTES / self._ring.shape[1]) / ranks / count), 1)
        self._allowance -= count
        room = count + -count % 8  # So that every column is aligned.
        block = np.empty(room * self._ring.shape[1], np.uint8)
        _gather(self._ring, self._rng.integers(len(self), size=count), self._offsets, block)
        columns = zip(self._layouts.items(), (room * self._offsets[:-1]).tolist(), strict=True)
        return to_arrow({name: np.ndarray((count, *shape), kind, block, at) for (name, (kind, shape)), at in columns})

    def _insert(self, number: int, batch: pa.RecordBatch) -> None:
        rows = from_arrow(batch)
        if self._schema is None:
            self._layouts = {name: (column.dtype, column.shape[1:]) for name, column in rows.items()}
            self._offsets = np.cumsum([0, *(column[:1].nbytes for column in rows.values())], dtype=np.uint64)
            width = int(self._offsets[-1])
            self._schema = batch.schema
            self._ring = np.empty((max(int(self._settings.megabytes * 1e6) // width, 1), width), np.uint8)
        capacity = len(self._ring)
        places = np.arange(self._written, self._written + len(batch))[-capacity:] % capacity
        for column, (start, end) in zip(rows.values(), pairwise(self._offsets.tolist()), strict=True):
            self._ring[places, start:end] = np.frombuffer(column[-capacity:], np.uint8).reshape(-1, end - start)
        self._chunk_ends[number] = self._written = self._written + len(batch)
        while self._chunk_ends[oldest := next(iter(self._chunk_ends))] <= self._written - capacity:
            del self._chunk_ends[oldest]
            if self._shards:
                self._shards.remove(oldest)


@kernel
def _gather(ring: Array, chosen: Array, offsets: Array, out: Array) -> None:
    """Copy the `chosen` rows into `out`, column after column. Unsigned indices let the inner loop be vectorised."""
    room = np.uint64(len(out) // ring.shape[1])
    for first in range(0, len(chosen), _TILE):
        for column in range(len(offsets) - 1):
            start, width = offsets[column], offsets[column + 1] - offsets[column]
            for place in range(first, min(first + _TILE, len(chosen))):
                row, to = np.uint64(chosen[place]), room * start + np.uint64(place) * width
                for byte in range(width):
                    out[to + byte] = ring[row, start + byte]
