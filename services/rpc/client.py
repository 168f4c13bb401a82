"""The client of policy.proto, with all its calls."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from navol.errors import NavolError
from navol.files import file_digest, replacing
from navol.runtime.remote.connection import Connection
from navol.runtime.remote.credentials import Credentials as Credentials
from navol.runtime.remote.messages import Version
from navol.services.metrics import Status
from navol.services.outputs import check_output, check_outside_runs
from navol.services.rpc.receipt import is_download, write_receipt

_ANSWER_SECONDS = 20.0


class PolicyClient(Connection):
    def status(self) -> Status:
        with self._explained():
            reply = self._call("GetStatus", _ANSWER_SECONDS)
        return {"state": reply.state, **_with_integers(MessageToDict(reply.metrics))}

    def versions(self) -> list[Version]:
        with self._explained():
            return [Version.of(entry) for entry in self._call("ListVersions", None).versions]

    def fetch(self, out: Path, name: str = "latest", timeout: float | None = None) -> tuple[Version, bool]:
        """Bring `out` up to a version, replacing it only with a whole and verified file. Says if it had to change."""
        known = _digest_of(out)
        version, chunks = self.request(name, known, timeout)
        if chunks is None:
            with suppress(NavolError):  # Nothing needs to be written, so it is no fault if nothing may be.
                check_outside_runs(out)
                write_receipt(out, known)
        else:
            check_output(out, "fetch", is_own=is_download)
            with replacing(out) as file:
                self.download(version, chunks, file)
                write_receipt(out, *filter(None, [known, version.sha256]))  # Either, if it is killed now.
        return version, chunks is not None


def _digest_of(path: Path) -> str:
    try:
        return file_digest(path) if path.is_file() else ""
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error


def _with_integers(value: Any) -> Any:
    """A protobuf Struct holds every number as a double."""
    if isinstance(value, dict):
        return {name: _with_integers(inner) for name, inner in sorted(value.items())}
    return int(value) if isinstance(value, float) and value.is_integer() else value
