"""The container of policies and of training state: safetensors, with a JSON header under the key `navol`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from navol.errors import NavolError, require

FORMAT = 1


def tensor_bytes(kind: str, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save(arrays, {"navol": json.dumps({"kind": kind, "format": FORMAT, **header})})


def is_torch_file(path: Path) -> bool:
    """Whether it begins as `torch.save` would begin it, whatever its name: as a zip archive or as a pickle."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(9)
        # A safetensors file opens with a length, whose bytes may look like anything, and then with a brace.
        return start.startswith((b"PK\x03\x04", b"\x80\x02")) and not start.endswith(b"{")
    return False


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (header, _):
        return header


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `tensor_bytes` was given."""
    with _opened(path, kind) as (header, file):
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], Any]]:
    require(path.exists(), f"there is no {kind} at {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("navol", "{}"))
            require(header.pop("kind", None) == kind, f"{path} is not a navol {kind}")
            version = header.pop("format", None)
            require(version == FORMAT, f"{path} has format {version}, and this navol reads {FORMAT}: upgrade navol")
            yield header, file
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise NavolError(f"{path} is not a navol {kind}, or is damaged: {error}") from error
