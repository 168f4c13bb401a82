"""Writing files so that a crash or a full disk leaves the old one whole."""

import os
from pathlib import Path

from navol.errors import NavolError


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        raise NavolError(f"cannot write {path}: {error.strerror}") from error


def make_folder(path: Path) -> None:
    """Make sure that `path` is a folder that can be written to."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NavolError(f"cannot make the folder {path}: {error.strerror}") from error
    if not os.access(path, os.W_OK):
        raise NavolError(f"cannot write in the folder {path}: permission denied")
