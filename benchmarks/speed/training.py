"""Training on Ray, beside its roles alone."""

import json
import multiprocessing
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from figures import NAVOL, cells, command, row

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import PRETRAINED
from navol.services.run_files import read_history

_TURN_SECONDS = 12.0


def rates(folder: Path) -> None:
    """From `pretrained`, so that the robots drive alike throughout. The learner is not held back.

    The roles are timed alone both before and after the run, since a shared machine's speed drifts. Two bare processes
    side by side show how much of the loss is the machine's own.
    """
    policy = Checkpoint.load(PRETRAINED)
    defaults = policy.description.training_defaults
    settings = LearnerSettings(**defaults["learner"])
    collector = Collector(RolloutSettings(**defaults["rollout"]), policy, [], Backend(), 0, 2)
    chunks = [collector.collect()[0] for _ in range(3)]  # Memories fill, and episodes fall out of step.
    learner = Learner(settings, LearnerState(policy), 0)

    def act() -> int:
        return len(collector.collect()[0])

    def learn() -> float:
        learner.learn(chunks[-1], 0)
        return len(chunks[-1]) / settings.batch_size

    learn()
    before = _seconds_each(act), _seconds_each(learn)
    in_ray = _ray_run(folder / "unlimited")
    step, update = np.mean([before, (_seconds_each(act), _seconds_each(learn))], axis=0)
    row("a labelled step, in a Ray run", in_ray[0], "the actor alone", step, f"{1 / in_ray[0]:,.0f} steps/s")
    row("an update, in that run", in_ray[1], "the learner alone", update)

    fork = multiprocessing.get_context("fork")
    answers = fork.SimpleQueue()
    (other := fork.Process(target=lambda: answers.put(_seconds_each(learn)))).start()
    row("a labelled step beside a learner, with no Ray or replay", _seconds_each(act), "the actor alone", step)
    row("an update beside that actor", answers.get(), "the learner alone", update)
    other.join()


def _seconds_each(work: Callable[[], float]) -> float:
    """`work` says how many things it did."""
    began, done = time.perf_counter(), 0.0
    while (spent := time.perf_counter() - began) < _TURN_SECONDS:
        done += work()
    return spent / done


def _ray_run(out: Path) -> list[float]:
    """Seconds for a step and for an update, once both roles are under way."""
    options = "--init pretrained --minutes 1.5 --replay.samples-per-insert inf --validation.episodes 0"
    began = time.perf_counter()
    with subprocess.Popen([*NAVOL, "train", "--out", out, *options.split()], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None and not any(out.glob("replay/*.arrow")):
            time.sleep(0.1)
        row("`navol train`, until its first chunk is stored", time.perf_counter() - began, "the target", 30)
    history = [status for status in read_history(out) if status["state"] == "training" and status["updates"]]
    return [_seconds_per(name, history) for name in ("labelled_steps", "updates")]


def _seconds_per(count: str, history: list[dict[str, Any]]) -> float:
    """Counts rise in jumps, so a line is fitted through them."""
    return 1 / np.polyfit(*zip(*((status["seconds"], status[count]) for status in history), strict=True), 1)[0]


def sizes(folder: Path) -> None:
    def step_seconds(environments: int) -> float:
        out, steps = folder / f"sized{environments}", 640 * 8
        options = f"--steps {steps} --rollout.environments {environments} --rollout.chunk-steps {steps // environments}"
        command("train", "--out", out, "--in-process", "--validation.episodes", 0, *options.split())
        return json.loads((out / "summary.json").read_bytes())["seconds"] / steps

    row("a labelled step `--in-process`, with 640 robots", step_seconds(640), "with 64", step_seconds(64))


def five_minutes(folder: Path) -> None:
    command("train", "--out", out := folder / "five", "--minutes", 5)
    command("evaluate", out, "--no-report", "--out", out / "scores")
    scores, summary = (json.loads((out / name).read_bytes()) for name in ("scores/scores.json", "summary.json"))
    note = (
        f"{scores['clean_success']:.1%} clean, SPL {scores['spl']:.3f}, at {summary['steps_per_second']:,.0f} steps/s"
    )
    cells("success on `generated` after five minutes", f"{scores['success']:.1%}", "the target: 88%", note)
