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
"""The learner answers at least this often, which is how the supervisor knows that it lives."""


class LearnerActor:
    def host_rendezvous(self, size: int) -> tuple[str, int]:
        """Open the store at which ranks on several machines meet."""
        host = ray.util.get_node_ip_address()
        self._store = distributed.TCPStore(host, 0, size, is_master=True, wait_for_workers=False)
        return host, self._store.port

    def start(
        self, settings: LearnerSettings, state: LearnerState, seed: int, rank: int, size: int, rendezvous: Any
    ) -> None:
        """`rendezvous` is a new file if all ranks are on one machine, and else what `host_rendezvous` gave."""
        store: distributed.Store | None = None
        if isinstance(rendezvous, Path):
            store = distributed.FileStore(str(rendezvous), size)
        elif rendezvous:
            store = distributed.TCPStore(rendezvous[0], rendezvous[1], size) if rank else self._store
            os.environ.setdefault("GLOO_SOCKET_IFNAME", _interface_of(ray.util.get_node_ip_address()))
        self._learner = Learner(settings, state, seed, Group(rank, size, store, gpu=bool(ray.get_gpu_ids())))
        self._rank, self._size, self._block = rank, size, settings.block
        self._replay: Any = None
        self._asked: ray.ObjectRef | None = None
        self._blocks: deque[pa.RecordBatch] = deque()

    def use(self, replay: Any) -> None:
        if replay != self._replay:
            self._replay, self._asked = replay, None

    def train(self, replay: Any, progress: float, last: bool) -> Round | None:
        self.use(replay)
        round = self._learner.train(lambda: self.fetch(patient=not last), progress, _TURN_SECONDS, last)
        return None if self._rank else round

    def fetch(self, patient: bool) -> pa.RecordBatch | None:
        """Blocks come several at a time, and the next are on their way while these are being learnt."""
        if not self._blocks and (parcel := self._receive(patient)) is not None:
            self._blocks += (parcel.slice(start, self._block) for start in range(0, len(parcel), self._block))
            self._asked = self._ask(ahead=len(self._blocks))
        return self._blocks.popleft() if self._blocks else None

    def _ask(self, ahead: int) -> ray.ObjectRef:
        return self._replay.sample.remote(self._block, self._learner.place(ahead), self._size)

    def _receive(self, patient: bool) -> pa.RecordBatch | None:
        """A dead replay just gives nothing."""
        deadline = time.monotonic() + _TURN_SECONDS / 2
        while (left := deadline - time.monotonic()) > 0 and self._replay is not None:
            self._asked = self._asked or self._ask(ahead=0)
            try:
                parcel = ray.get(self._asked, timeout=left)
            except ray.exceptions.GetTimeoutError:
                break
            except ray.exceptions.RayActorError:
                parcel = None
            self._asked = None
            if parcel is not None or not patient:
                return parcel
            time.sleep(0.03)
        time.sleep(max(deadline - time.monotonic(), 0))
        return None


def _interface_of(address: str) -> str:
    """Left alone, gloo goes by the host's name, which often means loopback."""
    return next(name for name, entries in psutil.net_if_addrs().items() if address in (e.address for e in entries))
