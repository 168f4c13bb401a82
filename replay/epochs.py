"""The paper's buffer: one rollout of the newest policy, gone through a fixed number of times."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from navol.arrays import Rows
from navol.replay.rows import from_arrow, to_arrow


class Place(NamedTuple):
    """How far the learner has come. It says so in each request, so none that is lost or repeated upsets an epoch."""

    version: int
    """Of the policy that it is improving."""
    rows: int
    """Of the shuffled epochs, laid end to end, that come before those it asks for."""


class EpochBuffer:
    """Holds the first `chunks` chunks of a version, all of one length. A chunk of a newer version empties it.

    Nothing is kept on disk: a rollout that is lost is collected again.
    """

    def __init__(self, chunks: int, epochs: int, seed: int) -> None:
        self._chunks, self._epochs, self._seed = chunks, epochs, seed
        self._columns: Rows = {}
        self._version, self._held, self._capacity = -1, 0, 0

    def add(self, number: int, batch: pa.RecordBatch) -> int:
        """Returns how many rows the buffer has."""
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

    def sample(self, count: int, place: Place, ranks: int | None = None) -> pa.RecordBatch | None:
        """The next `count` rows, or None unless that version's rollout is whole and has an epoch left."""
        if place.version != self._version or self._held < self._capacity or place.rows >= self._epochs * self._held:
            return None
        epoch, start = divmod(place.rows, self._held)
        chosen = np.random.default_rng([self._seed, self._version, epoch]).permutation(self._held)[start:][:count]
        return to_arrow({name: column.take(chosen, axis=0) for name, column in self._columns.items()})
