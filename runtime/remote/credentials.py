"""What a caller needs in order to be let in by a training service, and to trust it."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from navol.errors import NavolError, require

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Credentials:
    token_file: Path | None = None
    """A file with the server's secret."""
    tls_ca: Path | None = None
    """The PEM certificate to trust. Without it, loopback is called in the clear and other hosts over public TLS."""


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
