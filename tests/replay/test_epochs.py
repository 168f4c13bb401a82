import numpy as np

from navol.replay.epochs import EpochBuffer, EpochPosition
from navol.replay.rows import to_arrow


def chunk(first, version):
    return to_arrow({"id": np.arange(first, first + 6), "policy_version": np.full(6, version)})


def ids(buffer, version, rows):
    batch = buffer.sample(4, EpochPosition(version, rows))
    return batch and batch["id"].to_pylist()


def test_each_epoch_has_every_row_of_the_rollout_once_in_an_order_of_its_own():
    buffer = EpochBuffer(chunks=2, epochs=2, seed=0)
    assert ids(buffer, 0, 0) is None
    assert (buffer.add(0, chunk(0, 0)), ids(buffer, 0, 0)) == (6, None)
    assert [buffer.add(1, chunk(6, 0)), buffer.add(2, chunk(12, 0))] == [12, 12]
    first, second = ([row for at in (0, 4, 8) for row in ids(buffer, 0, start + at)] for start in (0, 12))
    assert sorted(first) == sorted(second) == list(range(12)) and first != second
    assert ids(buffer, 0, 24) is None
    assert ids(buffer, 0, 0) == first[:4]  # As a learner that was replaced would ask.


def test_only_the_newest_version_is_learnt_from():
    buffer = EpochBuffer(chunks=1, epochs=9, seed=0)
    buffer.add(0, chunk(0, 3))
    assert ids(buffer, 4, 0) is None
    buffer.add(1, chunk(10, 4))
    buffer.add(2, chunk(20, 3))
    assert ids(buffer, 3, 0) is None and set(ids(buffer, 4, 0)) < set(range(10, 16))
