"""The policies that a server hands out."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from navol.errors import NavolError
from navol.policy.checkpoint_file import is_torch_file, read_header
from navol.policy.versions import best_version, stored_versions, verify
from navol.runtime.remote.messages import Version

_DIGESTS_KEPT = 4096


class PolicyStore:
    """The versions in a run folder, which may be training. Or one file, which may be replaced.

    Asking for a version that is not here raises LookupError, and asking for one that is damaged raises NavolError.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._single = path, not path.is_dir()
        self._verdicts: dict[tuple[int, ...], str | NavolError] = {}
        self._hashing = threading.Lock()

    def resolve(self, name: str) -> int | None:
        """The number that "latest", "best" or a number stands for, if that version is here."""
        number = int(name) if name.isdecimal() else self._best() if name == "best" else None
        files = self._files()
        if name == "latest":
            return max(files, default=None)
        return number if number in files else None

    @contextmanager
    def open(self, name: str) -> Iterator[tuple[Version, BufferedReader]]:
        """The file stays readable if its version is pruned meanwhile."""
        while (number := self.resolve(name)) is not None:
            try:
                path = self._files()[number]
                file = path.open("rb")
            except (KeyError, FileNotFoundError):  # Pruned this instant, so the name now means another, or none.
                if self.resolve(name) == number:
                    break
                continue
            with file:
                try:
                    digest = self._digest(file, path)
                except NavolError:
                    if path.exists():
                        raise
                    continue
                yield Version(number, os.fstat(file.fileno()).st_size, digest, self._is_best(number)), file
            return
        if name == "best":
            raise LookupError("no version has been validated yet, so none is best: ask for latest")
        raise LookupError(f"there is no version {name}; there are {', '.join(map(str, self._files())) or 'none'}")

    def versions(self) -> list[Version]:
        """The versions that are not damaged."""
        found = []
        for number in self._files():
            with suppress(LookupError, NavolError), self.open(str(number)) as (version, _):
                found.append(version)
        return found

    def _files(self) -> dict[int, Path]:
        if not self._single:
            return stored_versions(self._path)
        if not self._path.exists():
            return {}
        # The files of NavDP and NavOL have no number.
        return {0 if is_torch_file(self._path) else read_header(self._path, "policy")["version"]: self._path}

    def _best(self) -> int | None:
        if self._single:
            return max(self._files(), default=None)
        best = best_version(self._path)
        return best["version"] if best else None

    def _is_best(self, number: int) -> bool:
        with suppress(NavolError):  # A damaged record of the best is no reason to withhold the others.
            return number == self._best()
        return False

    def _digest(self, file: BufferedReader, path: Path) -> str:
        """Each state of a file is checked once, however many callers come at the same time."""
        stat = os.fstat(file.fileno())
        identity = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        with self._hashing:
            if identity not in self._verdicts:
                if len(self._verdicts) >= _DIGESTS_KEPT:
                    self._verdicts.clear()
                self._verdicts[identity] = _examine(file, path)
            verdict = self._verdicts[identity]
        if isinstance(verdict, NavolError):
            raise NavolError(str(verdict))
        return verdict


def _examine(file: BufferedReader, path: Path) -> str | NavolError:
    """The file's digest, or what is wrong with it."""
    try:
        if is_torch_file(path):  # It has no digest to go by, so it must prove to load.
            from navol.policy.checkpoint import Checkpoint  # Serving anything else needs no torch.

            Checkpoint.load(path)
        return verify(file, path)
    except NavolError as error:
        return error
