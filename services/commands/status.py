"""`navol status`."""

import json
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import tyro

from navol.services.arguments import Flat, parse_arguments
from navol.services.metrics import readings
from navol.services.rpc.client import Credentials, PolicyClient


@dataclass(frozen=True)
class Options:
    """Show how a run is doing."""

    address: tyro.conf.Positional[str]
    """HOST:PORT of `navol train` or `navol serve`."""
    json: bool = False
    """Print one JSON object, like the run's summary.json."""
    credentials: Annotated[Credentials, Flat] = Credentials()


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "status", arguments)
    with closing(PolicyClient(options.address, options.credentials)) as client:
        status = client.status()
    if options.json:
        print(json.dumps(status, indent=2))
        return 0
    print(f"{'state':<32}{status['state']}")
    for metric, labels, value in readings(status):
        name = " ".join([metric.name, *labels.values()])
        print(f"{name:<32}{value:,.0f}" if abs(value) >= 100 else f"{name:<32}{value:.3g}")
    return 0
