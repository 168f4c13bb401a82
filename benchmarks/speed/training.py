"""Training on Ray, beside its roles alone."""

import json
import subprocess
import time
from pathlib import Path

import pyarrow as pa
from figures import NAVOL, cells, command, row

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import PRETRAINED
from navol.services.run_folder import read_history

_CHUNKS = 12


def rates(folder: Path) -> None:
    """From `pretrained`, so that the robots drive alike throughout. The learner is not held back."""
    policy = Checkpoint.load(PRETRAINED)
    collector = Collector(RolloutSettings(), policy, [], Backend(), 0, 2)
    chunks = [collector.collect()[0] for _ in range(3)]  # Memories fill, and episodes fall out of step.
    began = time.perf_counter()
    chunks += [collector.collect()[0] for _ in range(_CHUNKS)]
    step = (time.perf_counter() - began) / _CHUNKS / len(chunks[0])
    settings = LearnerSettings()
    learner, block = Learner(settings, LearnerState(policy), 0), pa.concat_batches(chunks * 2)
    learner.learn(chunks[0], 0)
    began = time.perf_counter()
    learner.learn(block, 0)
    update = (time.perf_counter() - began) / len(block) * settings.batch_size

    out, options = folder / "unlimited", "--minutes 1 --replay.samples-per-insert inf --validation.episodes 0"
    line = [*NAVOL, "train", "--out", out, "--init", "pretrained", *options.split()]
    began = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None and not any(out.glob("replay/*.arrow")):
            time.sleep(0.1)
        row("`navol train`, until its first chunk is stored", time.perf_counter() - began, "the target", 30)
    history = [status for status in read_history(out) if status["state"] == "training"][1:]
    first, *_, last = history
    steps = (last["labelled_steps"] - first["labelled_steps"]) / (last["seconds"] - first["seconds"])
    row("a labelled step, in a Ray run", 1 / steps, "the actor alone", step, f"{steps:,.0f} steps/s")
    summary = json.loads((out / "summary.json").read_bytes())
    row("an update, in that run", summary["seconds"] / summary["updates"], "the learner alone", update)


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
