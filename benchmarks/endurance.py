"""A default run that loses a process every two minutes: PYTHONPATH=tests python benchmarks/endurance.py [MINUTES]

It first trains undisturbed, for the throughput to compare with. Rates are by the wall clock, so every restart counts.
Before each kill, 32 clients fetch the policy at once.
"""

import hashlib
import itertools
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from live_run import LiveRun

from navol.policy.versions import stored_versions
from navol.services.rpc.client import PolicyClient

CALM_SECONDS, PERIOD, CLIENTS = 180, 120, 32
HARMS = ["kill RolloutActor", "kill ReplayActor", "kill LearnerActor", "suspend RolloutActor", "kill run"]


class Witness:
    """Notes each version as it appears on disk, and objects if one changes or the newest goes."""

    def __init__(self, run: LiveRun) -> None:
        self.run, self.digests = run, {}

    def watch(self, until: float) -> None:
        while time.monotonic() < until:
            versions = stored_versions(self.run.out)
            assert max(versions) >= max(self.digests, default=0), "a published version was lost"
            for number in list(versions)[-2:]:
                digest = hashlib.sha256(versions[number].read_bytes()).hexdigest()
                assert self.digests.setdefault(number, digest) == digest, f"version {number} was published twice"
            time.sleep(1)


def gigabytes(run: LiveRun) -> float:
    """Proportional set size, which counts a shared page once."""
    total = 0
    for process in [psutil.Process(run.process.pid), *run.processes()]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e9


def rates(before: dict, after: dict, seconds: float) -> list[float]:
    return [(after[name] - before[name]) / seconds for name in ("labelled_steps", "updates")]


def endure(run: LiveRun, minutes: float) -> None:
    witness = Witness(run)
    first, began = run.until(lambda status: status["seconds"] > 30), time.monotonic()
    witness.watch(began + CALM_SECONDS)
    status = start = run.status()
    calm, began = rates(first, start, time.monotonic() - began), time.monotonic()
    print(f"undisturbed: {calm[0]:,.0f} steps/s, {calm[1]:.1f} updates/s, {gigabytes(run):.2f} GB", flush=True)
    fetched = []
    for turn, harm in zip(range(round(minutes * 60 / PERIOD)), itertools.cycle(HARMS)):
        files = [run.out.with_name(f"fetched{n}") for n in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as pool:
            versions = list(pool.map(lambda file: PolicyClient(run.address).fetch(file)[0], files))
        fetched += [
            (v.number, hashlib.sha256(file.read_bytes()).hexdigest()) for v, file in zip(versions, files, strict=True)
        ]
        action, victim = harm.split()
        if victim == "run":
            run.kill()
            run.start()
        else:
            getattr(run.processes(f"ray::{victim}")[0], action)()
        witness.watch(began + (turn + 1) * PERIOD)
        before, status = status, run.status()
        steps, updates = rates(before, status, PERIOD)
        print(f"{harm:<22}{steps:>6,.0f} steps/s {updates:5.1f} updates/s {gigabytes(run):5.2f} GB", flush=True)
    steps, updates = rates(start, status, time.monotonic() - began)
    print(
        f"kept {steps / calm[0]:.0%} of the steps/s and {updates / calm[1]:.0%} of the updates/s; {status['restarts']}"
    )
    missing = set(range(min(witness.digests), max(witness.digests))) - set(witness.digests)
    print(f"{len(witness.digests)} versions seen, {len(missing)} numbers missing, none changed or lost")
    print(
        f"{sum(witness.digests[number] == digest for number, digest in fetched)} of {len(fetched)} downloads were right"
    )


with tempfile.TemporaryDirectory() as scratch:
    live = LiveRun(Path(scratch) / "run", "--minutes", 600)
    try:
        endure(live, float(sys.argv[1]) if sys.argv[1:] else 30)
    finally:
        live.close()
