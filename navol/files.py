"""Writing files so that a crash or a full disk leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from navol.errors import NavolError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` if, and only if, the block ends well."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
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
    """Delete what writers that were killed have left in a folder. Nothing may be writing there."""
    for partial in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        partial.unlink(missing_ok=True)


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
