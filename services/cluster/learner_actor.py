"""The actor that is one rank of the learner."""

import os
import time
from collections import deque
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import ray
import torch.distributed as distributed

from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState, Round

_TURN_SECONDS = 1.0
"""The learner answers at least this often, so that the supervisor knows that it is alive."""


class LearnerActor:
    def host_rendezvous(self, size: int) -> tuple[str, int]:
        """Open the TCP store through which `size` ranks on several machines connect. Returns its host and port."""
        host = ray.util.get_node_ip_address()
        self._store = distributed.TCPStore(host, 0, size, is_master=True, wait_for_workers=False)
        return host, self._store.port

    def start(
        self, settings: LearnerSettings, state: LearnerState, seed: int, rank: int, size: int, rendezvous: Any
    ) -> None:
        """Create the learner of one rank.

        `rendezvous` is the path of a new file if all ranks are on one machine, and else the result of
        `host_rendezvous`.
        """
        store: distributed.Store | None = None
        if isinstance(rendezvous, Path):
            store = distributed.FileStore(str(rendezvous), size)
        elif rendezvous:
            store = distributed.TCPStore(rendezvous[0], rendezvous[1], size) if rank else self._store
            os.environ.setdefault("GLOO_SOCKET_IFNAME", _interface_of(ray.util.get_node_ip_address()))
        self._learner = Learner(settings, state, seed, Group(rank, size, store, gpu=bool(ray.get_gpu_ids())))
        self._rank = rank
        self._size = size
        self._block = settings.block
        self._replay: Any = None
        self._request: ray.ObjectRef | None = None
        self._blocks: deque[pa.RecordBatch] = deque()

    def use(self, replay: Any) -> None:
        if replay != self._replay:
            self._replay, self._request = replay, None

    def train(self, replay: Any, progress: float, last: bool) -> Round | None:
        self.use(replay)
        round = self._learner.train(lambda: self.fetch(patient=not last), progress, _TURN_SECONDS, last)
        return None if self._rank else round

    def fetch(self, patient: bool) -> pa.RecordBatch | None:
        """Return the next block of rows, or None. If `patient`, keep asking for a short time while replay has none.

        One reply has several blocks, and the next reply is requested while the learner trains on these.
        """
        if not self._blocks and (reply := self._receive(patient)) is not None:
            self._blocks += (reply.slice(start, self._block) for start in range(0, len(reply), self._block))
            self._request = self._request_blocks(ahead=len(self._blocks))
        return self._blocks.popleft() if self._blocks else None

    def _request_blocks(self, ahead: int) -> ray.ObjectRef:
        return self._replay.sample.remote(self._block, self._learner.place(ahead), self._size)

    def _receive(self, patient: bool) -> pa.RecordBatch | None:
        """Return replay's reply, or None if it has no rows in time or if its actor has died."""
        deadline = time.monotonic() + _TURN_SECONDS / 2
        while (left := deadline - time.monotonic()) > 0 and self._replay is not None:
            self._request = self._request or self._request_blocks(ahead=0)
            try:
                reply = ray.get(self._request, timeout=left)
            except ray.exceptions.GetTimeoutError:
                break
            except ray.exceptions.RayActorError:
                reply = None
            self._request = None
            if reply is not None or not patient:
                return reply
            time.sleep(0.03)
        time.sleep(max(deadline - time.monotonic(), 0))
        return None


def _interface_of(address: str) -> str:
    """Return the network interface that has `address`. By default gloo uses the host name, which is often loopback."""
    return next(name for name, entries in psutil.net_if_addrs().items() if address in (e.address for e in entries))
