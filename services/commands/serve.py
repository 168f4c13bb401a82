"""`navol serve`."""

import json
import signal
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from navol.errors import require
from navol.services.arguments import parse_arguments
from navol.services.metrics import Status
from navol.services.rpc.access import Listener
from navol.services.rpc.server import policy_server
from navol.services.rpc.store import PolicyStore


@dataclass(frozen=True)
class Options:
    """Hand out policies over gRPC until stopped."""

    policy: tyro.conf.Positional[Path]
    """A checkpoint, or a run folder, whose new versions are served as they appear."""
    grpc: Annotated[Listener, tyro.conf.arg(name="")] = Listener(port=50051)


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "serve", arguments)
    path, summary = options.policy, options.policy / "summary.json"
    store = PolicyStore(path)
    require(store.resolve("latest") is not None, f"{path} is neither a checkpoint nor a run folder that has one")

    def status() -> Status:
        recorded = json.loads(summary.read_bytes()) if summary.is_file() else {}
        return recorded | {"state": "serving", "policy_version": store.resolve("latest")}

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with policy_server(options.grpc, store, status) as address:
        print(f"gRPC: {address}", flush=True)
        while not stop.wait(0.2):  # A signal that lands on one of gRPC's threads would not end an endless wait.
            pass
    return 0
