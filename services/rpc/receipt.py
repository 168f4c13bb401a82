"""How `fetch` knows its own downloads. A download is the server's file byte for byte, so it cannot be signed."""

from contextlib import suppress
from pathlib import Path

from navol.errors import NavolError
from navol.files import file_digest, write_atomically
from navol.policy.checkpoint_file import read_metadata
from navol.policy.versions import verified_digest


def is_download(path: Path) -> bool:
    """Whether `fetch` may replace a file: one that it has a receipt for, or a policy that is damaged.

    Policies with no digest inside them were also downloaded without receipts, so such a file counts as a download.
    """
    receipted = _receipted(path)
    if file_digest(path) in receipted:
        return True
    metadata = read_metadata(path)
    if '"kind": "policy"' not in metadata.get("navol", ""):
        return False
    with suppress(NavolError):
        verified_digest(path)
        return not receipted and "sha256" not in metadata
    return True


def write_receipt(path: Path, *digests: str) -> None:
    """Note, in a hidden file beside it, that a file with any of these digests is a download."""
    if not set(digests) <= _receipted(path):
        write_atomically(_receipt(path), "".join(f"{digest}\n" for digest in digests).encode())


def _receipted(path: Path) -> set[str]:
    return set(_receipt(path).read_text("ascii", "replace").split()) if _receipt(path).is_file() else set()


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.fetched")
