"""Who may talk to whom: anyone on loopback, and elsewhere only with a token and over TLS."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path

from navol.errors import NavolError, require

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Listener:
    host: str = "127.0.0.1"
    """The address that gRPC listens on. Any but loopback needs a token and TLS."""
    port: int = 0
    """Its port. 0 takes a free one."""
    token_file: Path | None = None
    """A file with the secret that callers must present."""
    tls_cert: Path | None = None
    """The server's certificate chain, in PEM."""
    tls_key: Path | None = None
    """Its private key, in PEM."""

    def __post_init__(self) -> None:
        require(0 <= self.port <= 65535, f"port must be from 0 to 65535, not {self.port}")

    def check(self) -> None:
        """Refuse settings that are unsafe, or files that will not do."""
        require((self.tls_cert is None) == (self.tls_key is None), "--tls-cert and --tls-key go together")
        require(
            is_loopback(self.host) or (self.token_file and self.tls_cert),
            f"listening on {self.host} lets other machines in, so it needs --token-file, --tls-cert and --tls-key",
        )
        if self.token_file:
            read_token(self.token_file)
        if self.tls_cert:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key, password="")
            except OSError as error:
                raise NavolError(
                    f"{self.tls_cert} and {self.tls_key} are not a PEM certificate and its key: {error}"
                ) from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error


def read_token(path: Path) -> str:
    token = read_file(path).decode("utf-8-sig", "replace").strip()
    require(
        len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable(),
        f"{path} must hold one line of at least {_SHORTEST_TOKEN} ASCII characters: try `openssl rand -hex 32`",
    )
    return token
