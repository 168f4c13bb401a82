"""What replay and a push cost on Ray, and from that an estimate of how many actors they can carry."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from figures import cells, duration, row, seconds

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.arrays import Rows
from navol.learner.learner import LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import PRETRAINED
from navol.replay.buffer import ReplayBuffer, ReplaySettings
from navol.replay.rows import from_arrow, to_arrow
from navol.robot.settings import PRESETS
from navol.services.cluster.connection import private
from navol.services.cluster.resource_plan import plan_this_machine
from navol.services.training.settings import TrainSettings
from navol.settings import parse

_LINK = 10e9 / 8
"""Bytes a second that the head's network is taken to carry."""
_PAUSE = 10e-6
"""Seconds for each row that stand for learning from it. One core takes seven times as long."""
_PAPERS_STEPS = 28
"""Steps a second on each of the paper's GPUs. No rate of `navdp` has been measured on one."""


def traffic(folder: Path) -> Callable[[], None]:
    """Returns what prints the estimate, which is a table of its own."""
    policy = Checkpoint.load(PRETRAINED)
    collector = Collector(RolloutSettings(), policy, [], Backend(), 0, 0)
    chunk, report = [collector.collect() for _ in range(3)][-1]
    models = {"`compact`": (policy, from_arrow(chunk), report.steps / sum(report.seconds.values()))}
    for name, training in {"`navdp`, decoder only": False, "`navdp` with its compressor": True}.items():
        description = Description("navdp", {"train_compressor": training}, PRESETS["dingo"])
        with torch.device("meta"):
            shapes = {name: tensor.shape for name, tensor in description.build().state_dict().items()}
        weights = {
            name: np.ones(shape, "f") for name, shape in shapes.items() if not name.startswith(description.frozen)
        }
        tokens = np.ones((32, 2304 if training else 128, 384), np.float16)
        models[name] = Checkpoint(description, weights), {"tokens": tokens}, _PAPERS_STEPS

    with private(plan_this_machine(TrainSettings()), weight_bytes=100 << 20):
        for block in (2560, 25600):
            _sampling(policy, from_arrow(chunk), block)
        estimates = [_capacity(name, *model, folder / str(k)) for k, (name, model) in enumerate(models.items())]

    def show() -> None:
        headers = (
            "steps/s of an actor",
            "replay's time for a row",
            "actors for one replay",
            "a push",
            "actors for a push",
        )
        print()
        cells("estimate", *headers)
        print("|---" * 6 + "|")
        for estimate in estimates:
            cells(*estimate)

    return show


def _replay(folder: Path | None) -> object:
    import ray

    from navol.services.cluster.replay_actor import ReplayActor

    replay = ray.remote(ReplayActor).options(num_cpus=0).remote()
    ray.get(replay.start.remote(partial(ReplayBuffer, ReplaySettings(samples_per_insert=np.inf), 0, folder)))
    return replay


def _sampling(policy: Checkpoint, rows: Rows, block: int) -> None:
    """From a full buffer. The learner's own code asks, as it does in a run."""
    import ray

    from navol.services.cluster.learner_actor import LearnerActor

    copies = int(ReplaySettings().megabytes * 1e6) // sum(column.nbytes for column in rows.values())
    memory, rng = {name: np.concatenate([column] * copies) for name, column in rows.items()}, np.random.default_rng(0)

    def gather() -> Rows:
        chosen = rng.integers(len(memory["goal"]), size=block)
        return {name: column.take(chosen, axis=0) for name, column in memory.items()}

    def fetch() -> Rows:
        return from_arrow(learner.fetch(patient=True))

    calls = 400_000 // block
    replay, learner, chunk = _replay(None), LearnerActor(), ray.put((to_arrow(rows), None))
    ray.get([replay.add.remote(number, chunk) for number in range(copies)])
    learner.start(LearnerSettings(batch_size=block // 10), LearnerState(policy), 0, 0, 1, None)
    learner.use(replay)
    peer, ours = (seconds(partial(timeit.timeit, call, number=calls), 5) / calls for call in (gather, fetch))
    row(f"{block:,} rows from replay, one call after another", ours, "a NumPy gather", peer)
    waits = timeit.repeat(fetch, setup=partial(time.sleep, block * _PAUSE), number=1, repeat=calls)
    row(f"{block:,} rows from replay, as the learner waits for them", np.mean(waits), "a NumPy gather", peer)
    ray.kill(replay)


def _capacity(name: str, policy: Checkpoint, rows: Rows, steps: float, folder: Path) -> list[str]:
    """Replay must store each row, on disk too, and serve it ten times. A push may take a tenth of its interval."""
    import ray

    settings = parse(TrainSettings, policy.description.training_defaults, name)
    count, block, chunks = len(next(iter(rows.values()))), settings.learner.block, 4
    replay, chunk = _replay(folder), ray.put((to_arrow(rows), None))
    ray.get([replay.add.remote(0, chunk), replay.sample.remote(block, None)])
    began = time.perf_counter()
    for number in range(1, 1 + chunks):
        samples = round(settings.replay.samples_per_insert * count / block)
        ray.get([replay.add.remote(number, chunk), *(replay.sample.remote(block, None) for _ in range(samples))])
    each = (time.perf_counter() - began) / chunks / count
    ray.kill(replay)
    putting, size = seconds(lambda: ray.put(policy), 3), sum(array.nbytes for array in policy.weights.values())
    by_push = (settings.learner.push_seconds / 10 - putting) * _LINK / size
    push = f"{size / 1e6:.0f} MB in {duration(putting)}, every {settings.learner.push_seconds:.0f} s"
    return [name, f"{steps:,.0f}", duration(each), f"{1 / each / steps:.1f}", push, f"{by_push:.0f}"]
