"""The roles as Ray actors. Each adds only what the wire needs to a class that knows nothing of Ray.

Results are returned and never `put`, so that the supervisor owns them and they outlive the actor that made them.
Actors build their role in `start` and not in `__init__`, so that a failure arrives as the error that it is.
"""

import os
import time
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import ray
import torch.distributed as distributed

from navol.actors.collector import ChunkReport, Collector
from navol.evaluation.validation import validate
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState, Round
from navol.policy.checkpoint import Checkpoint
from navol.replay.buffer import ReplayBuffer, ReplaySettings

_TURN_SECONDS = 1.0
"""The learner answers at least this often, which is how the supervisor knows that it lives."""


class RolloutActor:
    def start(self, *arguments: Any) -> None:
        self._collector = Collector(*arguments)
        self._collector.warm_up()

    def collect(self, policy: Checkpoint | None) -> tuple[pa.RecordBatch, ChunkReport]:
        return self._collector.collect(policy)


class ReplayActor:
    def start(self, settings: ReplaySettings, seed: int, folder: Path) -> None:
        self._buffer = ReplayBuffer(settings, seed, folder)

    def add(self, number: int, chunk: tuple[pa.RecordBatch, ChunkReport]) -> int:
        return self._buffer.add(number, chunk[0])

    def sample(self, count: int) -> pa.RecordBatch | None:
        return self._buffer.sample(count)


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
            store = distributed.TCPStore(*rendezvous, size) if rank else self._store
            os.environ.setdefault("GLOO_SOCKET_IFNAME", _interface_of(ray.util.get_node_ip_address()))
        self._learner = Learner(settings, state, seed, Group(rank, size, store, gpu=bool(ray.get_gpu_ids())))
        self._rank, self._block = rank, settings.block
        self._replay = self._asked = None

    def train(self, replay: Any, progress: float, last: bool) -> Round | None:
        if replay != self._replay:
            self._replay, self._asked = replay, None
        round = self._learner.train(lambda: self._fetch(patient=not last), progress, _TURN_SECONDS, last)
        return None if self._rank else round

    def _fetch(self, patient: bool) -> pa.RecordBatch | None:
        """The next block is always on its way while the last is being learnt. A dead replay just gives nothing."""
        deadline = time.monotonic() + _TURN_SECONDS / 2
        while (left := deadline - time.monotonic()) > 0 and self._replay is not None:
            self._asked = self._asked or self._replay.sample.remote(self._block)
            if not ray.wait([self._asked], timeout=left)[0]:
                break
            answer, self._asked = self._asked, None
            try:
                block = ray.get(answer)
            except ray.exceptions.RayActorError:
                block = None
            if block is not None:
                self._asked = self._replay.sample.remote(self._block)
            if block is not None or not patient:
                return block
            time.sleep(0.03)
        time.sleep(max(deadline - time.monotonic(), 0))
        return None


class ValidationActor:
    def start(self) -> None:
        """There is nothing to build, but the answer shows that the process is up."""

    def validate(self, policy: Checkpoint, count: int, simulator: str) -> dict[str, float]:
        return validate(policy, count, simulator)


def _interface_of(address: str) -> str:
    """Left alone, gloo goes by the host's name, which often means loopback."""
    return next(name for name, entries in psutil.net_if_addrs().items() if address in (e.address for e in entries))
