"""The container of policies and of training state: safetensors, with a JSON header under the key `navol`.

The key `sha256` holds the digest of the whole file, taken with zeros in the digest's own place.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from navol.errors import NavolError, require
from navol.files import stream_digest

FORMAT = 3
"""The format that is written. Earlier ones are read too, and `Checkpoint.migrated` brings their weights up to date."""
_BLANK = "0" * 64
_LARGEST_HEADER = 100_000_000
"""Bytes, as in the safetensors specification."""


def tensor_bytes(kind: str, header: dict[str, Any], arrays: dict[str, np.ndarray], **metadata: str) -> bytes:
    """The content of a file with that header and those arrays. The same arguments give the same bytes."""
    # safetensors copies an array's memory whatever its strides, and writes the keys of metadata in any order.
    bare = memoryview(safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))
    data_start = 8 + int.from_bytes(bare[:8], "little")
    metadata = {"sha256": _BLANK, "navol": json.dumps({"kind": kind, "format": FORMAT, **header}), **metadata}
    table = json.dumps({"__metadata__": metadata} | json.loads(bytes(bare[8:data_start])), separators=(",", ":"))
    table += " " * (-len(table) % 8)
    head = len(table).to_bytes(8, "little") + table.encode()
    digest = hashlib.sha256(head)
    digest.update(bare[data_start:])
    return b"".join([head.replace(_BLANK.encode(), digest.hexdigest().encode(), 1), bare[data_start:]])


def is_torch_file(path: Path) -> bool:
    """Whether it begins as `torch.save` would begin it, whatever its name: as a zip archive or as a pickle."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(9)
        # A safetensors file opens with a length, whose bytes may look like anything, and then with a brace.
        return start.startswith((b"PK\x03\x04", b"\x80\x02")) and not start.endswith(b"{")
    return False


def read_metadata(path: Path) -> dict[str, str]:
    """The metadata of a safetensors file, even if its weights are cut short. Any other file has none."""
    with path.open("rb") as file:
        return _head(file)[1]


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (header, _):
        return header


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `tensor_bytes` was given."""
    with _opened(path, kind) as (header, file), path.open("rb") as content:
        check_digest(content, path)
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)


def check_digest(file: BufferedReader, path: Path) -> None:
    """Refuse a file that does not match the digest within it. One that has no digest passes."""
    head, metadata = _head(file)
    if claimed := metadata.get("sha256"):
        blanked = head.replace(str(claimed).encode(), _BLANK.encode(), 1)
        found = stream_digest(file, blanked)
        require(found == claimed, f"{path} is damaged: it does not match the SHA-256 in its metadata")


def _head(file: BufferedReader) -> tuple[bytes, dict[str, str]]:
    """The bytes before the weights, and the metadata in them. The file is left at the weights."""
    file.seek(0)
    head = file.read(8)
    if (size := int.from_bytes(head, "little")) <= _LARGEST_HEADER:
        head += file.read(size)
        with suppress(ValueError, KeyError, TypeError):
            return head, dict(json.loads(head[8:])["__metadata__"])
    return head, {}


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], Any]]:
    require(path.exists(), f"there is no {kind} at {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("navol", "{}"))
            require(header.pop("kind", None) == kind, f"{path} is not a navol {kind}")
            version = header.pop("format", None)
            require(
                version in range(1, FORMAT + 1),
                f"{path} has format {version}, and this navol reads up to {FORMAT}: upgrade navol",
            )
            yield header, file
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise NavolError(f"{path} is not a navol {kind}, or is damaged: {error}") from error
