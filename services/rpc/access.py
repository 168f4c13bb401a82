"""Who may talk to whom: anyone on loopback, and elsewhere only with a token and over TLS."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from navol.errors import NavolError, require
from navol.runtime.remote.credentials import is_loopback, read_token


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
