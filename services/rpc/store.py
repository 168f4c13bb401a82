"""The policies that a server hands out."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from navol.policy.checkpoint_file import is_torch_file, read_header
from navol.policy.versions import best_version, stored_versions
from navol.services.rpc.messages import Version

_DIGESTS_KEPT = 4096


class PolicyStore:
    """The versions in a run folder, which may be training. Or one file, which may be replaced."""

    def __init__(self, path: Path) -> None:
        self._path, self._single = path, not path.is_dir()
        self._digests: dict[tuple[int, ...], str] = {}
        self._proven: tuple[int, ...] = ()
        self._hashing = threading.Lock()

    def resolve(self, name: str) -> int | None:
        """The number that "latest", "best" or a number stands for, if that version is here."""
        files = self._files()
        number = int(name) if name.isdecimal() else self._best() if name == "best" else max(files, default=None)
        return number if number in files else None

    @contextmanager
    def open(self, name: str) -> Iterator[tuple[Version, BufferedReader]]:
        """The file stays readable if its version is pruned meanwhile. Raises LookupError if there is none."""
        while (number := self.resolve(name)) is not None:
            try:
                file = self._files()[number].open("rb")
            except (KeyError, FileNotFoundError):  # Pruned this instant, so the name now means another, or none.
                if self.resolve(name) == number:
                    break
                continue
            with file:
                yield Version(number, os.fstat(file.fileno()).st_size, self._digest(file), number == self._best()), file
            return
        if name == "best":
            raise LookupError("no version has been validated yet, so none is best: ask for latest")
        raise LookupError(f"there is no version {name}; there are {', '.join(map(str, self._files())) or 'none'}")

    def versions(self) -> list[Version]:
        found = []
        for number in self._files():
            with suppress(LookupError), self.open(str(number)) as (version, _):
                found.append(version)
        return found

    def _files(self) -> dict[int, Path]:
        if self._single:
            return {self._number(): self._path} if self._path.exists() else {}
        return stored_versions(self._path)

    def _number(self) -> int:
        """Of the one file. Those of NavDP and NavOL have none, and are served as they are once they prove to load."""
        if not is_torch_file(self._path):
            return read_header(self._path, "policy")["version"]
        from navol.policy.checkpoint import Checkpoint  # Serving anything else needs no torch.

        with self._hashing:
            if (identity := _identity(self._path.stat())) != self._proven:
                Checkpoint.load(self._path)
                self._proven = identity
        return 0

    def _best(self) -> int | None:
        if self._single:
            return max(self._files(), default=None)
        best = best_version(self._path)
        return best["version"] if best else None

    def _digest(self, file: BufferedReader) -> str:
        """Worked out once for each file, however many callers come at the same time."""
        identity = _identity(os.fstat(file.fileno()))
        with self._hashing:
            if identity not in self._digests:
                if len(self._digests) >= _DIGESTS_KEPT:
                    self._digests.clear()
                self._digests[identity] = hashlib.file_digest(file, "sha256").hexdigest()
                file.seek(0)
            return self._digests[identity]


def _identity(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
