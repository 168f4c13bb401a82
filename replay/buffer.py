"""The newest rows that fit, sampled uniformly, and no faster than they arrive."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from navol.errors import require
from navol.replay.epochs import Place
from navol.replay.rows import from_arrow, to_arrow
from navol.replay.shards import Shards

_NARROW_BYTES = 2048
"""Rows up to this size are gathered whole and then split, as it is the misses of the cache that cost and not bytes."""


@dataclass(frozen=True)
class ReplaySettings:
    megabytes: float = 256.0
    """Size of the buffer, in memory and again on disk. The oldest rows make way."""
    samples_per_insert: float = 10.0
    """The learner waits rather than draw more samples than this for each row that has arrived."""

    def __post_init__(self) -> None:
        require(0 < self.megabytes < math.inf, f"replay.megabytes must be above 0, not {self.megabytes}")
        require(
            self.samples_per_insert > 0, f"replay.samples_per_insert must be above 0, not {self.samples_per_insert}"
        )


class ReplayBuffer:
    """A ring of rows that takes and gives Arrow record batches.

    Rows are copied in, because a batch that came through Ray would pin its memory in the object store. With a
    `folder`, chunks are also kept there, and a new buffer on that folder opens with them.
    """

    def __init__(self, settings: ReplaySettings, seed: int, folder: Path | None = None) -> None:
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._ring: Any = np.empty(0)
        """A record for each row, with each column as plain bytes, which NumPy copies fastest."""
        self._layouts: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
        self._schema: pa.Schema | None = None
        self._capacity = self._written = 0
        self._allowance = 0.0
        self._chunk_ends: dict[int, int] = {}
        self._shards = None if folder is None else Shards(folder)
        for number, batch in self._shards or ():
            self._insert(number, batch)

    def __len__(self) -> int:
        return min(self._written, self._capacity)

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

    def sample(self, count: int, place: Place | None = None) -> pa.RecordBatch | None:
        """`count` rows drawn with replacement, whatever the `place`, or None if the caller must wait for more."""
        if self._allowance < count:
            return None
        self._allowance -= count
        chosen: Any = self._rng.integers(len(self), size=count)
        ring = self._ring
        if ring.itemsize <= _NARROW_BYTES:
            ring, chosen = ring.view(f"V{ring.itemsize}").take(chosen).view(ring.dtype), slice(None)
        columns = {name: np.ascontiguousarray(ring[name][chosen]) for name in self._layouts}
        return to_arrow({n: columns[n].view(kind).reshape(count, *shape) for n, (kind, shape) in self._layouts.items()})

    def _insert(self, number: int, batch: pa.RecordBatch) -> None:
        rows = from_arrow(batch)
        if self._schema is None:
            self._layouts = {name: (column.dtype, column.shape[1:]) for name, column in rows.items()}
            record = np.dtype([(name, f"V{column[:1].nbytes}") for name, column in rows.items()])
            self._schema, self._capacity = batch.schema, max(int(self._settings.megabytes * 1e6) // record.itemsize, 1)
            self._ring = np.empty(self._capacity, record)
        places = np.arange(self._written, self._written + len(batch))[-self._capacity :] % self._capacity
        for name, column in rows.items():
            self._ring[name][places] = np.frombuffer(column[-self._capacity :], self._ring.dtype[name])
        self._chunk_ends[number] = self._written = self._written + len(batch)
        while self._chunk_ends[oldest := next(iter(self._chunk_ends))] <= self._written - self._capacity:
            del self._chunk_ends[oldest]
            if self._shards:
                self._shards.remove(oldest)
