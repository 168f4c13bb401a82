"""`navol serve`."""

import signal
import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from navol.errors import NavolError, require
from navol.policy.versions import policy_path
from navol.services.cli.arguments import parse_arguments
from navol.services.cli.policy_options import PolicyOptions, uses_gpu
from navol.services.metrics import Status
from navol.services.options import Device, Flat
from navol.services.rpc.access import Listener
from navol.services.rpc.server import policy_server
from navol.services.rpc.store import PolicyStore
from navol.services.run_files import read_summary
from navol.text import warn


@dataclass(frozen=True)
class Options:
    """Hand out policies over gRPC until stopped, and with --http-port drive robots by NavDP's protocol."""

    policy: tyro.conf.Positional[str]
    """A checkpoint, `pretrained`, or a run folder, whose new versions gRPC hands out as they appear."""
    http_port: int | None = None
    """A loopback port, such as 8888, on which the policy that is newest at the start drives. 0 takes a free one."""
    opening: Annotated[PolicyOptions, Flat] = PolicyOptions()
    """For HTTP, which carries no camera mount."""
    device: Device = "auto"
    """For HTTP. `auto` takes a GPU if there is one."""
    seed: int = 0
    """For the policy's noise, from each reset on."""
    grpc: Annotated[Listener, Flat] = Listener(port=50051)

    def __post_init__(self) -> None:
        require(0 <= (self.http_port or 0) <= 65535, f"http_port must be from 0 to 65535, not {self.http_port}")
        require(0 <= self.seed < 2**63, f"seed must be 0 or more, and under 2^63, not {self.seed}")
        require(
            self.http_port is not None or not (self.opening.robot or self.opening.set),
            "gRPC hands out files as they are, so --robot and --set need --http-port. `navol export` changes a file",
        )


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "serve", arguments)
    path = policy_path(options.policy)
    store = PolicyStore(path)
    require(store.resolve("latest") is not None, f"{path} is neither a checkpoint nor a run folder that has one")
    for name in ("latest", "best"):
        try:
            with suppress(LookupError), store.open(name):
                pass
        except NavolError as error:
            require(store.versions(), str(error))
            warn(f"The {name} version is not served: {error}")

    def status() -> Status:
        newest = None
        with suppress(NavolError):
            newest = store.resolve("latest")
        return read_summary(path) | {"state": "serving", "policy_version": newest}

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        print(f"gRPC: {stack.enter_context(policy_server(options.grpc, store, status))}", flush=True)
        if options.http_port is not None:
            print(f"HTTP: {stack.enter_context(_http_server(options, path, options.http_port))}", flush=True)
        while not stop.wait(0.2):  # A signal that lands on one of gRPC's threads would not end an endless wait.
            pass
    return 0


def _http_server(options: Options, path: Path, port: int) -> AbstractContextManager[str]:
    # These take seconds to import, and handing out files needs neither.
    from navol.runtime.engines import load_engine
    from navol.services.http.server import http_server

    device = "cuda" if uses_gpu(options.device) else "cpu"
    return http_server(port, load_engine(options.opening.open(path), device=device), options.seed)
