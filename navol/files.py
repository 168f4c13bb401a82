"""Writing files so that a crash or a full disk leaves the old one whole, and leaves nothing else behind."""

import fcntl
import hashlib
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from navol.errors import NavolError

_SECONDS_TO_LOCK = 2.0
_JANITOR = 'exec 3<&0; (read line <&3; rm -rf -- "$0") &'
"""A shell that outlives its caller, and deletes a folder when the caller's end of its input closes."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` if, and only if, the block ends well."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # A file system without locks never lets `remove_partials` have one either.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise NavolError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


def remove_partials(folder: Path) -> None:
    """Delete what writers that were killed have left in a folder."""
    for partial in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            stat = partial.stat()
            # A writer takes its lock just after making the file, and before it writes.
            if (stat.st_size or time.time() - stat.st_mtime > _SECONDS_TO_LOCK) and not is_locked(partial):
                partial.unlink()


def is_locked(path: Path) -> bool:
    """Whether a living process holds the file's lock."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that only this user can read. It is deleted even if the process is killed."""
    folder, quiet = tempfile.mkdtemp(prefix="navol-"), subprocess.DEVNULL
    command = ["/bin/sh", "-c", _JANITOR, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as shell:
        try:
            shell.wait()
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def file_digest(path: Path) -> str:
    """The file's SHA-256."""
    with path.open("rb") as file:
        return stream_digest(file)


def stream_digest(file: BinaryIO, before: bytes = b"") -> str:
    """The SHA-256 of `before` and the rest of an open file. Python 3.10 has no `hashlib.file_digest`."""
    digest = hashlib.sha256(before)
    while block := file.read(1 << 18):
        digest.update(block)
    return digest.hexdigest()


def make_folder(path: Path) -> None:
    """Make sure that `path` is a folder that can be written to."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NavolError(f"cannot make the folder {path}: {error.strerror}") from error
    if not os.access(path, os.W_OK):
        raise NavolError(f"cannot write in the folder {path}: permission denied")


def cache_folder(kind: str) -> Path:
    """Where things of one kind are kept that can be made again: under $XDG_CACHE_HOME/navol, or ~/.cache/navol."""
    folder = platformdirs.user_cache_path("navol") / kind
    make_folder(folder)
    return folder


def prune_cache(folder: Path, most_bytes: float, kept_anyway: int = 0) -> None:
    """Delete the files or folders in it that were used longest ago, beyond a size."""
    total = 0
    with suppress(FileNotFoundError):  # Another process is pruning too.
        for age, entry in enumerate(sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)):
            total += sum(file.stat().st_size for file in (entry.iterdir() if entry.is_dir() else [entry]))
            if total > most_bytes and age >= kept_anyway:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
