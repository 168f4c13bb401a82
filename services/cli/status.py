"""`navol status`."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from navol.errors import require
from navol.services.cli.arguments import parse_arguments
from navol.services.metrics import Status, readings
from navol.services.options import Flat
from navol.services.rpc.client import Credentials, PolicyClient
from navol.services.run_files import read_status
from navol.text import say


@dataclass(frozen=True)
class Options:
    """Show how a run is doing."""

    run: tyro.conf.Positional[str]
    """A run folder, or HOST:PORT of `navol train` or `navol serve`."""
    json: bool = False
    """Print one JSON object, like the run's summary.json."""
    credentials: Annotated[Credentials, Flat] = Credentials()


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "status", arguments)
    status = _status(options)
    if options.json:
        print(json.dumps(status, indent=2))
        return 0
    say(f"{'state':<32}{status['state']}")
    for metric, labels, value in readings(status):
        name = " ".join([metric.name, *labels.values()])
        say(f"{name:<32}{value:,.0f}" if abs(value) >= 100 else f"{name:<32}{value:.3g}")
    return 0


def _status(options: Options) -> Status:
    if (folder := Path(options.run).expanduser()).is_dir():
        return read_status(folder)
    require(":" in options.run, f"{options.run!r} is neither a run folder nor of the form HOST:PORT")
    with closing(PolicyClient(options.run, options.credentials)) as client:
        return client.status()
