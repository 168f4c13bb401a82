"""The buffer's copy on disk: one Arrow IPC file for each chunk."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from navol.errors import NavolError, require
from navol.files import make_folder, write_atomically
from navol.replay.rows import FORMAT, format_of


class Shards:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder

    def write(self, number: int, batch: pa.RecordBatch) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write_batch(batch)
        write_atomically(self._path(number), memoryview(sink.getvalue()))

    def remove(self, number: int) -> None:
        self._path(number).unlink(missing_ok=True)

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.arrow") if path.stem.isdecimal())

    def __iter__(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield the number and the record batch of each chunk, oldest first."""
        for number in self.numbers():
            path = self._path(number)
            try:
                batch = pa.ipc.open_file(path.read_bytes()).get_batch(0)
            except (OSError, pa.ArrowException) as error:
                raise NavolError(
                    f"the replay shard {path} is damaged ({error}): delete it to go on without it"
                ) from error
            require(format_of(batch) == FORMAT, f"{path} has format {format_of(batch)}, and this navol reads {FORMAT}")
            yield number, batch

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:09d}.arrow"
