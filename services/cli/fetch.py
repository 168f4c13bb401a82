"""`navol fetch`."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from navol.services.cli.arguments import parse_arguments
from navol.services.options import Flat
from navol.services.rpc.client import Credentials, PolicyClient
from navol.text import say


@dataclass(frozen=True)
class Options:
    """Download a policy. The file is replaced only by a whole one whose SHA-256 is right."""

    address: tyro.conf.Positional[str]
    """HOST:PORT of `navol train` or `navol serve`."""
    out: Path
    """The file to write."""
    version: str = "latest"
    """`latest`, `best` or a number."""
    timeout: float = 600.0
    """Seconds after which to give up."""
    credentials: Annotated[Credentials, Flat] = Credentials()


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "fetch", arguments)
    with closing(PolicyClient(options.address, options.credentials)) as client:
        version, changed = client.fetch(options.out, options.version, options.timeout)
    verb = "is now" if changed else "was not modified: it is"
    say(f"{options.out} {verb} version {version.number} ({version.size:,} bytes, SHA-256 {version.sha256})")
    return 0
