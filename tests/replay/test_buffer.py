import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from navol.errors import NavolError
from navol.replay.buffer import ReplayBuffer, ReplaySettings
from navol.replay.rows import from_arrow, to_arrow

ROW_BYTES = 8 + 12 + 4


def chunk(first, count):
    ids = np.arange(first, first + count)
    return to_arrow(
        {"id": ids, "grid": (ids[:, None, None] + np.zeros((3, 2))).astype(np.float16), "name": ids.astype("S4")}
    )


def buffer(rows, folder=None, samples_per_insert=1e9):
    return ReplayBuffer(ReplaySettings((rows + 0.5) * ROW_BYTES / 1e6, samples_per_insert), 0, folder)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=12), st.integers(1, 60))
def test_exactly_the_newest_rows_are_kept_whole_in_memory_and_on_disk(tmp_path_factory, sizes, capacity):
    folder, total = tmp_path_factory.mktemp("replay"), 0
    for part in (sizes[:3], sizes[3:]):  # A new buffer takes over from the first.
        replay = buffer(capacity, folder)
        for size in part:
            assert replay.add(total, chunk(total, size)) == min(total + size, capacity)
            total += size
        if part:
            rows = from_arrow(replay.sample(3000))
            assert set(rows["id"]) == set(range(max(total - capacity, 0), total))
            assert (rows["grid"] == rows["id"][:, None, None]).all() and (rows["name"].astype(int) == rows["id"]).all()
    assert sum(pa.ipc.open_file(file).read_all().num_rows for file in folder.iterdir()) < capacity + 40


def test_the_learner_waits_when_it_has_had_its_share():
    replay = buffer(100, samples_per_insert=2)
    assert replay.sample(1) is None
    replay.add(0, chunk(0, 10))
    assert [replay.sample(8) is not None for _ in range(3)] == [True, True, False]
    replay.add(1, chunk(10, 2))
    assert len(replay.sample(8)) == 8


def test_a_rank_gets_whole_blocks_of_its_share_and_leaves_the_rest():
    replay = buffer(100, samples_per_insert=10)
    replay.add(0, chunk(0, 10))
    assert [len(replay.sample(8, ranks=2) or ()) for _ in range(6)] == [48, 24, 8, 8, 8, 0]
    unlimited = buffer(100, samples_per_insert=np.inf)
    unlimited.add(0, chunk(0, 10))
    assert 1e6 < unlimited.sample(8, ranks=1).nbytes < 40e6


def test_a_chunk_that_is_sent_again_is_stored_once(tmp_path):
    buffer(100, tmp_path).add(7, chunk(0, 10))
    assert buffer(100, tmp_path).add(7, chunk(0, 10)) == 10


def test_a_slice_converts_to_its_own_rows():
    rows = from_arrow(chunk(0, 10).slice(4, 2))
    assert rows["name"].tolist() == [b"4", b"5"] and rows["grid"][:, 0, 0].tolist() == [4, 5]


def test_a_damaged_shard_is_named(tmp_path):
    (tmp_path / "000000001.arrow").write_bytes(b"junk")
    with pytest.raises(NavolError, match=r"000000001\.arrow is damaged"):
        buffer(10, tmp_path)
