"""The client of policy.proto."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import grpc
from google.protobuf.json_format import MessageToDict

from navol.errors import NavolError, require
from navol.files import file_digest, replacing
from navol.policy.checkpoint_file import check_digest, is_torch_file, read_header
from navol.services.metrics import Status
from navol.services.outputs import check_output, check_outside_runs
from navol.services.rpc.access import is_loopback, read_file, read_token
from navol.services.rpc.messages import SERVICE, Version, codecs
from navol.services.rpc.receipt import is_download, write_receipt

_ANSWER_SECONDS = 20.0
_PING_SECONDS = 330
"""Without pings a watch would outwait a network that has gone. Servers take one in five minutes."""


@dataclass(frozen=True)
class Credentials:
    token_file: Path | None = None
    """A file with the server's secret."""
    tls_ca: Path | None = None
    """The PEM certificate to trust. Without it, loopback is called in the clear and other hosts over public TLS."""


class PolicyClient:
    def __init__(self, address: str, credentials: Credentials | None = None) -> None:
        credentials = credentials or Credentials()
        parts = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
        if parts is None or not 0 < int(parts[2]) <= 65535:
            raise NavolError(f"{address!r} is not of the form HOST:PORT")
        self._address, local = address, is_loopback(parts[1])
        self._metadata = (
            [("authorization", f"Bearer {read_token(credentials.token_file)}")] if credentials.token_file else []
        )
        options = [("grpc.enable_http_proxy", int(not local)), ("grpc.keepalive_time_ms", _PING_SECONDS * 1000)]
        if local and not credentials.tls_ca:
            self._channel = grpc.insecure_channel(address, options)
        else:
            trusted = read_file(credentials.tls_ca) if credentials.tls_ca else None
            self._channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(trusted), options)

    def close(self) -> None:
        self._channel.close()

    def status(self) -> Status:
        with self._explained():
            reply = self._call("GetStatus", _ANSWER_SECONDS)
        return {"state": reply.state, **_with_integers(MessageToDict(reply.metrics))}

    def versions(self) -> list[Version]:
        with self._explained():
            return [_version(entry) for entry in self._call("ListVersions", None).versions]

    def watch(self, best: bool = False) -> Iterator[Version]:
        """The newest version, or the best, now and at every change, until the server ends."""
        with self._explained():
            yield from map(_version, self._call("WatchVersions", None, best=best))

    def fetch(self, out: Path, name: str = "latest", timeout: float | None = None) -> tuple[Version, bool]:
        """Bring `out` up to a version, replacing it only with a whole and verified file. Says if it had to change."""
        known = _digest_of(out)
        with self._explained():
            chunks = self._call("GetPolicy", timeout, version=name, known_sha256=known)
            first = next(chunks)
            if first.not_modified:
                with suppress(NavolError):  # Nothing needs to be written, so it is no fault if nothing may be.
                    check_outside_runs(out)
                    write_receipt(out, known)
            else:
                check_output(out, "fetch", is_own=is_download)
                with replacing(out) as file:
                    self._download(chunks, first.version, file)
                    write_receipt(out, *filter(None, [known, first.version.sha256]))  # Either, if it is killed now.
        return _version(first.version), not first.not_modified

    def _download(self, chunks: Iterator[Any], version: Any, file: BinaryIO) -> None:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk.data)
            file.write(chunk.data)
        file.flush()
        whole = (file.tell(), digest.hexdigest()) == (version.size, version.sha256)
        require(whole, "the download does not match its SHA-256, so nothing was replaced: try again")
        if not is_torch_file(path := Path(file.name)):
            try:  # An older server hands out whatever is on its disk.
                read_header(path, "policy")
                with path.open("rb") as download:
                    check_digest(download, path)
            except NavolError as error:
                raise NavolError(
                    f"version {version.number} from {self._address} is damaged, or needs a newer navol, "
                    "so nothing was replaced"
                ) from error

    def _call(self, name: str, timeout: float | None, **fields: Any) -> Any:
        method = SERVICE.methods_by_name[name]
        request, reply = codecs(method)
        kind = self._channel.unary_stream if method.server_streaming else self._channel.unary_unary
        call = kind(f"/{SERVICE.full_name}/{name}", request.SerializeToString, reply.FromString)
        return call(request(**fields), timeout=timeout, metadata=self._metadata)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            advice = {
                grpc.StatusCode.UNAVAILABLE: "; check that navol listens there, and give --tls-ca if it uses TLS",
                grpc.StatusCode.UNAUTHENTICATED: "; give the server's with --token-file",
            }
            raise NavolError(f"{self._address}: {error.details()}{advice.get(error.code(), '')}") from error


def _digest_of(path: Path) -> str:
    try:
        return file_digest(path) if path.is_file() else ""
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error


def _version(entry: Any) -> Version:
    return Version(entry.number, entry.size, entry.sha256, entry.best)


def _with_integers(value: Any) -> Any:
    """A protobuf Struct holds every number as a double."""
    if isinstance(value, dict):
        return {name: _with_integers(inner) for name, inner in sorted(value.items())}
    return int(value) if isinstance(value, float) and value.is_integer() else value
