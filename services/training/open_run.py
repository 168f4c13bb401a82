"""From settings to a run that is ready to train. A user's mistakes are found here, before Ray starts."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from navol.errors import NavolError, require
from navol.learner.learner import LearnerState
from navol.planner.episodes import drivable_library
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import version_path
from navol.robot.settings import load_robot
from navol.runtime.export import with_graph
from navol.scenes.library import Library
from navol.scenes.readers.files import find_scenes
from navol.services.training.gains import GAINS_FILE
from navol.services.training.run import Run
from navol.services.training.run_folder import RunFolder, Tally, saved_settings
from navol.services.training.run_scenes import changed_scenes, scene_record
from navol.services.training.settings import TrainSettings
from navol.settings import overlay, plain
from navol.text import say
from navol.types import Footprint


def open_run(out: Path, settings: TrainSettings) -> Run:
    """Begin a run in `out`, or take up the one that is there."""
    folder = RunFolder(out, settings.plugins.get("model"))
    try:
        return _open(folder, settings)
    except BaseException:
        folder.close()
        raise


def _open(folder: RunFolder, settings: TrainSettings) -> Run:
    resumed = folder.load()
    state, tally = resumed or (LearnerState(_first_policy(settings)), Tally())
    scenes = _open_scenes(settings, state.policy.description.robot.footprint)
    record = scene_record(scenes)
    _check_can_learn(settings, state.policy.description)
    teachers = settings.teaching.checkpoints(state.policy.description.robot, settings.model)
    for teacher in teachers.values():
        teacher.model()  # It must suit the robot.
    if resumed:
        _check_same_run(folder, settings, state.policy.description, record)
        state = replace(state, policy=folder.checkpoints.resume(state.policy))
    else:
        first = version_path(folder.path, 0)
        require(settings.init != first, f"--init {first} would be overwritten: choose another --out")
        folder.checkpoints.clear()
        (folder.path / GAINS_FILE).unlink(missing_ok=True)
    state = replace(state, policy=_with_graph(state.policy))
    folder.begin(settings.seed, record)
    folder.save(state, tally)
    return Run(settings, folder, scenes, teachers, state, tally)


def _first_policy(settings: TrainSettings) -> Checkpoint:
    if settings.init is None:
        robot = load_robot(settings.robot or "standard")
        policy = Checkpoint.untrained(
            Description(settings.model or "compact", settings.model_settings, robot), settings.seed
        )
    else:
        policy = Checkpoint.load(settings.init, settings.model).adapted(settings.robot, settings.model_settings)
        if parts := tuple(policy.description.optional_parts.values()):  # The settings may add one.
            fresh = policy.description.build(settings.seed).weights()
            policy = replace(policy, weights={n: a for n, a in fresh.items() if n.startswith(parts)} | policy.weights)
        policy.model()  # It must suit the robot.
    ranges = settings.rollout.mounts.around(policy.description.robot.camera)
    return policy.with_description(camera_ranges=ranges, trained_robot=None, version=0)


def _check_can_learn(settings: TrainSettings, policy: Description) -> None:
    wanted = policy.training_defaults.get("reinforcement", False)
    way = "by reinforcement, and not from labels" if wanted else "from labels, and not by reinforcement"
    require(settings.reinforcement == wanted, f"the model {policy.model} learns {way}")


def _with_graph(policy: Checkpoint) -> Checkpoint:
    """Every version of the run then drives on a robot that has no torch."""
    with Console(stderr=True).status("Preparing the network's ONNX graph"):
        return with_graph(policy)


def _open_scenes(settings: TrainSettings, footprint: Footprint) -> Library:
    sources = find_scenes(settings.scenes, settings.reading)
    with Console(stderr=True).status(f"Checking {len(sources)} scenes") if sources else nullcontext():
        return drivable_library(sources, footprint, say)


def _check_same_run(folder: RunFolder, settings: TrainSettings, policy: Description, scenes: dict[str, Any]) -> None:
    """A resumed run may have another budget or other processes, but it must be learning the same thing."""
    assert folder.record is not None
    now = plain(settings)
    before = overlay(now, saved_settings(folder.path)) | {"seed": folder.record["seed"]}
    read, was_read = ({**s["reading"], "keep_out": _name(s["reading"]["keep_out"])} for s in (now, before))
    differs = {
        "seed": now["seed"] != before["seed"],
        "model_settings": policy.with_settings(settings.model_settings) != policy.with_settings({}),
        "init": _name(now["init"]) != _name(before["init"]),
        "--floor": read["floor"] != was_read["floor"],
        "--outdoors": read["outdoors"] != was_read["outdoors"],
        "keep-out zones": "keep_out" not in folder.record and read["keep_out"] != was_read["keep_out"],
        "model": settings.model not in (None, policy.model),
        "robot": settings.robot is not None and load_robot(settings.robot) != policy.robot,
        "rollout.mounts": settings.rollout.mounts.around(policy.robot.camera) != policy.camera_ranges,
    }
    changed = [name for name in differs if differs[name]] + changed_scenes(folder.record, scenes, read == was_read)
    if changed:
        raise NavolError(
            f"the run in {folder.path} was begun with other {' and '.join(changed)}: to go on from its weights, "
            f"choose another --out and give --init {folder.path}"
        )


def _name(path: str | None) -> str:
    """Files are compared by name alone, since a cluster unpacks those of each job in a new place."""
    return Path(path or "").name
