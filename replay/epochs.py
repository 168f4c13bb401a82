"""The buffer of the NavOL paper: one rollout of the newest policy, used for a fixed number of epochs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from navol.arrays import Rows
from navol.replay.rows import from_arrow, to_arrow


class EpochPosition(NamedTuple):
    """The learner's position in the epochs. Each request has it, so a lost or repeated request does no harm."""

    version: int
    """The version of the policy that the learner is improving."""
    rows: int
    """How many rows come before the requested ones, counted through all the shuffled epochs."""


class EpochBuffer:
    """Holds the first `chunks` chunks of a version, all of one length. A chunk of a newer version empties it.

    Nothing is kept on disk: a rollout that is lost is collected again.
    """

    def __init__(self, chunks: int, epochs: int, seed: int) -> None:
        self._chunks = chunks
        self._epochs = epochs
        self._seed = seed
        self._columns: Rows = {}
        self._version = -1
        self._held = 0
        self._capacity = 0

    def add(self, number: int, batch: pa.RecordBatch) -> int:
        """Store a chunk if it is of the newest version and there is room. Returns how many rows the buffer has."""
        rows = from_arrow(batch)
        if not self._columns:
            self._capacity = self._chunks * len(batch)
            self._columns = {name: np.empty((self._capacity, *c.shape[1:]), c.dtype) for name, c in rows.items()}
        version = int(rows["policy_version"][0])
        if version > self._version:
            self._version, self._held = version, 0
        if version == self._version and self._held < self._capacity:
            for name, column in rows.items():
                self._columns[name][self._held : self._held + len(batch)] = column
            self._held += len(batch)
        return self._held

    def sample(self, count: int, place: EpochPosition, ranks: int | None = None) -> pa.RecordBatch | None:
        """Return the `count` rows at `place`, or None unless that version's rollout is complete and has rows left."""
        if place.version != self._version or self._held < self._capacity or place.rows >= self._epochs * self._held:
            return None
        epoch, start = divmod(place.rows, self._held)
        chosen = np.random.default_rng([self._seed, self._version, epoch]).permutation(self._held)[start:][:count]
        return to_arrow({name: column.take(chosen, axis=0) for name, column in self._columns.items()})
