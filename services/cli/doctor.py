"""`navol doctor`."""

import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.errors import NavolError, require
from navol.evaluation.suites import draw
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.services.cli.arguments import parse_arguments
from navol.services.cli.display import stdout_to_stderr
from navol.services.cluster.resource_plan import plan_this_machine
from navol.services.training.settings import TrainSettings
from navol.settings import parse, read_yaml
from navol.text import say
from navol.types import Horizon, Sensors

_LEAST_DRIVER = 580
"""For CUDA 13, which torch, Warp and numba-cuda are built with."""
_WITHOUT_RAY_TRACING = ("A100", "A800", "H100", "H200", "H800", "B100", "B200", "V100")


@dataclass(frozen=True)
class Options:
    """Check that this machine can train, and say what to fix. Kernels that it compiles are kept for the runs."""

    config: Path | None = None
    """The settings of a run that must work here. Without it, whatever is installed is checked."""


class _Absent(Exception):
    """There is nothing to check, and nothing needs it."""


def main(arguments: list[str]) -> int:
    config = parse_arguments(Options, "doctor", arguments).config
    settings = parse(TrainSettings, read_yaml(config), config) if config else TrainSettings()
    torch.set_num_threads(1)
    checks = {
        "driver": _driver,
        "roles": _roles,
        "Isaac": _isaac,
        "frame": _frame,
        "planner": _planner,
        "update": _update,
    }
    passed = [_report(name, check, settings) for name, check in checks.items()]
    return int(not all(passed))


def _report(name: str, check: Callable[[TrainSettings], str], settings: TrainSettings) -> bool:
    began = time.monotonic()
    try:
        with stdout_to_stderr():
            verdict, text = "ok", check(settings)
    except _Absent as absence:
        verdict, text = "absent", str(absence)
    except NavolError as error:
        verdict, text = "FAILED", str(error)
    except Exception as error:  # A broken installation may raise anything, and the other checks can still tell why.
        verdict, text = "FAILED", f"{type(error).__name__}: {error}; reinstall navol in a new environment"
    say(f"{verdict:<7}{name:<8}{time.monotonic() - began:4.0f} s  {' '.join(text.split())}")
    return verdict != "FAILED"


def _backend(settings: TrainSettings) -> Backend:
    return settings.backend(gpu=settings.device != "cpu" and torch.cuda.is_available())


def _driver(settings: TrainSettings) -> str:
    if not shutil.which("nvidia-smi"):
        advice = f"install NVIDIA's, {_LEAST_DRIVER} or later, or start the container with --gpus all"
        require(settings.device != "cuda", f"there is no GPU driver: {advice}")
        raise _Absent(f"there is no GPU driver, so all runs on CPUs. For a GPU, {advice}")
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, timeout=30)
    require(answer.returncode == 0, f"nvidia-smi fails, so reinstall the driver or reboot: {answer.stdout}")
    card, version = answer.stdout.splitlines()[0].rsplit(", ", 1)
    require(torch.version.cuda, "this torch is built for CPUs only: install one that is built for CUDA")
    old = int(version.split(".")[0]) < _LEAST_DRIVER
    advice = f"upgrade the driver from {version} to {_LEAST_DRIVER}" if old else "look at CUDA_VISIBLE_DEVICES"
    require(torch.cuda.is_available(), f"torch cannot use the {card}: {advice}")
    require(
        settings.isaac.renderer != "rtx" or not any(name in card for name in _WITHOUT_RAY_TRACING),
        f"the {card} has no ray-tracing cores: use isaac.renderer warp",
    )
    return f"{torch.cuda.device_count()} x {card}, driver {version}, CUDA {torch.version.cuda}"


def _roles(settings: TrainSettings) -> str:
    if settings.address:
        raise _Absent("the run joins a cluster, which is divided when it starts")
    return str(plan_this_machine(settings)).removeprefix("Roles: ")


def _isaac(settings: TrainSettings) -> str:
    """It is tried whenever it is installed, even if the run does not need it."""
    _backend(settings).check_installed()
    if not find_spec("isaaclab"):
        raise _Absent("Isaac Lab is not installed, and the embedded simulator does not need it")
    backend = Backend("isaac", settings.isaac, _backend(settings).gpu)
    backend.new_simulator(Robot(), Sensors(colour=True), 1)
    return f"{settings.isaac.physics} and {settings.isaac.renderer} on {backend.device} pass the start-up check"


def _frame(settings: TrainSettings) -> str:
    backend, robot = _backend(settings), Robot()
    episode = draw(Floor(generate(1), robot.footprint), 1, 0)[0]
    frames = []
    for kind in dict.fromkeys([Backend(), backend]):
        simulator = kind.new_simulator(robot, Sensors(64, 48, depth=True, colour=True), 1)
        simulator.reset(0, episode.floor, episode.start, robot.mount)
        depth, rgb, *_ = simulator.observe(np.ones(1, bool))
        require(np.any(depth) and rgb is not None and rgb.std() > 1, f"the {kind.simulator} simulator's frame is blank")
        frames.append(np.asarray(depth))
    agreement = np.mean(np.abs(frames[0] - frames[-1]) < 0.02)
    require(agreement > 0.95, f"only {agreement:.0%} of Isaac's depth is right: try isaac.renderer warp")
    return f"the {backend.simulator} simulator draws a generated building in depth and colour"


def _planner(settings: TrainSettings) -> str:
    if not _backend(settings).gpu:
        raise _Absent("with no GPU, the planner runs on the CPU")
    require(find_spec("numba_cuda"), "the planner would run on the CPU: install navol with the extra `cuda`")
    episodes = draw(Floor(generate(1), Robot().footprint), 8, 0)
    paths = []
    for gpu in (False, True):
        planner = Backend(gpu=gpu).new_planner(Robot().footprint, Horizon(), len(episodes))
        for slot, episode in enumerate(episodes):
            planner.assign(slot, episode.floor, episode.goal)
        paths.append(planner.paths(np.array([episode.start for episode in episodes])))
    apart = np.abs(paths[0] - paths[1]).max()
    require(apart < 0.05, f"CUDA's labels are {apart:.2f} m from the CPU's: uninstall numba-cuda to plan on the CPU")
    return f"CUDA's labels are within {1000 * apart:.1f} mm of the CPU's"


def _update(settings: TrainSettings) -> str:
    policy, gpu = Checkpoint.untrained(Description("compact", {}, Robot()), 0), _backend(settings).gpu
    rows, _ = Collector(RolloutSettings(8, 4), policy, [], Backend(gpu=gpu), 0, 0).collect()
    learner = Learner(LearnerSettings(batch_size=len(rows)), LearnerState(policy), 0, Group(gpu=gpu))
    losses = []
    for _ in range(2):
        for _ in range(30):
            learner.learn(rows, progress=0)
        losses.append(sum(learner.push().losses.values()))
    require(losses[1] < losses[0], f"the loss went from {losses[0]:.3f} to {losses[1]:.3f}: reinstall torch")
    return f"on the {'GPU' if gpu else 'CPU'}, the loss falls from {losses[0]:.3f} to {losses[1]:.3f}"
