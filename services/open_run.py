"""From settings to a run that is ready to train. A user's mistakes are found here, before Ray starts."""

from contextlib import nullcontext
from pathlib import Path

from rich.console import Console

from navol.errors import NavolError
from navol.learner.learner import LearnerState
from navol.planner.episodes import drivable_library
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import load_robot
from navol.scenes.files import find_scenes
from navol.scenes.library import Library
from navol.services.display import say
from navol.services.run import Run
from navol.services.run_folder import RunFolder, Tally, saved_settings
from navol.services.train_settings import TrainSettings
from navol.settings import plain
from navol.types import Footprint


def open_run(out: Path, settings: TrainSettings) -> Run:
    """Begin a run in `out`, or take up the one that is there."""
    folder = RunFolder(out)
    resumed = folder.load(settings.plugins.get("model"))
    state, tally = resumed or (LearnerState(_first_policy(settings)), Tally())
    scenes = _open_scenes(settings, state.policy.description.robot.footprint)
    hashes = {str(source.layer.twin if source.layer else source.path): digest for source, _, digest in scenes.storeys}
    if resumed:
        _check_same_run(folder, settings, state.policy.description, hashes)
    folder.begin(settings.seed, hashes)
    folder.save(state, tally)
    return Run(settings, folder, scenes, state, tally)


def _first_policy(settings: TrainSettings) -> Checkpoint:
    if settings.init is None:
        robot = load_robot(settings.robot or "standard")
        policy = Checkpoint.untrained(
            Description(settings.model or "compact", settings.model_settings, robot), settings.seed
        )
    else:
        policy = Checkpoint.load(settings.init, settings.model).adapted(settings.robot, settings.model_settings)
        policy.model()  # It must suit the robot.
    ranges = settings.rollout.mounts.around(policy.description.robot.camera)
    return policy.with_description(camera_ranges=ranges, trained_robot=None, version=0)


def _open_scenes(settings: TrainSettings, footprint: Footprint) -> Library:
    sources = find_scenes(settings.scenes, settings.reading)
    with Console(stderr=True).status(f"Checking {len(sources)} scenes") if sources else nullcontext():
        return drivable_library(sources, footprint, say)


def _check_same_run(folder: RunFolder, settings: TrainSettings, policy: Description, hashes: dict[str, str]) -> None:
    """A resumed run may have another budget or other processes, but it must be learning the same thing."""
    assert folder.record is not None
    before, now = saved_settings(folder.path), plain(settings)
    changed = [name for name in ("seed", "model_settings") if now[name] != before.get(name, now[name])]
    # By name alone, since a cluster unpacks the files of each job in a new place.
    changed += ["init"] * (Path(now["init"] or "").name != Path(before.get("init", now["init"]) or "").name)
    changed += ["model"] * (settings.model not in (None, policy.model))
    changed += ["robot"] * (settings.robot is not None and load_robot(settings.robot) != policy.robot)
    changed += ["rollout.mounts"] * (settings.rollout.mounts.around(policy.robot.camera) != policy.camera_ranges)
    changed += ["scenes"] * (sorted(hashes.values()) != sorted(folder.record["scenes"].values()))
    if changed:
        raise NavolError(
            f"the run in {folder.path} was begun with other {' and '.join(changed)}: to go on from its weights, "
            f"choose another --out and give --init {folder.path}"
        )
