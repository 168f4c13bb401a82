"""The gRPC calls that a robot needs: watching a service's versions, and downloading one."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import grpc

from navol.errors import NavolError, require
from navol.policy.checkpoint_file import check_digest, is_torch_file, read_header
from navol.runtime.remote.credentials import Credentials, is_loopback, read_file, read_token
from navol.runtime.remote.messages import SERVICE, Version, codecs

_PING_SECONDS = 330
"""Without pings a watch would outwait a network that has gone. Servers take one in five minutes."""


class Connection:
    """To `navol train` or `navol serve` at HOST:PORT. Every failure of a call is a `NavolError`."""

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

    def watch(self, best: bool = False) -> Iterator[Version]:
        """The newest version, or the best, now and at every change, until the server ends."""
        with self._explained():
            yield from map(Version.of, self._call("WatchVersions", None, best=best))

    def request(self, name: str, known_sha256: str, timeout: float | None) -> tuple[Version, Iterator[Any] | None]:
        """Ask for a version. Returns it with the chunks for `download`, or with None if it has that digest."""
        with self._explained():
            chunks = self._call("GetPolicy", timeout, version=name, known_sha256=known_sha256)
            first = next(chunks)
        return Version.of(first.version), None if first.not_modified else chunks

    def download(self, version: Version, chunks: Iterator[Any], file: BinaryIO) -> None:
        """Write a version's chunks to a new file, and check that the result is whole."""
        digest = hashlib.sha256()
        with self._explained():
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
