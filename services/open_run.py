"""From settings to a run that is ready to train. A user's mistakes are found here, before Ray starts."""

import hashlib
from pathlib import Path

import numpy as np

from navol.errors import NavolError, require
from navol.learner.learner import LearnerState
from navol.planner.episodes import draw_episodes
from navol.policy.checkpoint import Checkpoint, Description
from navol.robot.settings import Robot, load_robot
from navol.scenes.files import find_scenes, read_scene
from navol.scenes.floor import Floor
from navol.scenes.scene import Scene
from navol.services.run import Run
from navol.services.run_folder import RunFolder, Tally, saved_settings
from navol.services.train_settings import TrainSettings
from navol.settings import plain


def open_run(out: Path, settings: TrainSettings) -> Run:
    """Begin a run in `out`, or take up the one that is there."""
    folder = RunFolder(out)
    state, tally = folder.load() or (None, Tally())
    if state is None:
        state = LearnerState(_first_policy(settings))
        scenes = _read_scenes(settings, state.policy.description.robot)
    else:
        scenes = _read_scenes(settings, state.policy.description.robot)
        _check_same_run(folder, settings, state.policy.description, scenes)
    folder.begin(settings.seed, {str(path): _hash(scene) for path, scene in scenes.items()})
    folder.save(state, tally)
    return Run(settings, folder, list(scenes.values()), state, tally)


def _first_policy(settings: TrainSettings) -> Checkpoint:
    if settings.init is None:
        robot = load_robot(settings.robot or "standard")
        policy = Checkpoint.untrained(
            Description(settings.model or "compact", settings.model_settings, robot), settings.seed
        )
    else:
        policy = Checkpoint.load(settings.init)
        known = policy.description
        require(
            settings.model in (None, known.model), f"{settings.init} is a {known.model} model, not {settings.model}"
        )
        robot = load_robot(settings.robot) if settings.robot else known.robot
        policy = policy.with_description(robot=robot, settings=known.settings | settings.model_settings, version=0)
    ranges = settings.rollout.mounts.around(robot.camera)
    return policy.with_description(settings=plain(policy.model().settings), camera_ranges=ranges)


def _read_scenes(settings: TrainSettings, robot: Robot) -> dict[Path, Scene]:
    scenes = {}
    for path in find_scenes(settings.scenes):
        scenes[path] = read_scene(path, settings.reading)
        draw_episodes(Floor(scenes[path], robot.footprint), 1, np.random.default_rng(0))
    return scenes


def _check_same_run(folder: RunFolder, settings: TrainSettings, policy: Description, scenes: dict[Path, Scene]) -> None:
    """A resumed run may have another budget or other processes, but it must be learning the same thing."""
    assert folder.record is not None
    before, now = saved_settings(folder.path), plain(settings)
    changed = [name for name in ("seed", "model_settings") if now[name] != before.get(name, now[name])]
    # By name alone, since a cluster unpacks the files of each job in a new place.
    changed += ["init"] * (Path(now["init"] or "").name != Path(before.get("init", now["init"]) or "").name)
    changed += ["model"] * (settings.model not in (None, policy.model))
    changed += ["robot"] * (settings.robot is not None and load_robot(settings.robot) != policy.robot)
    changed += ["rollout.mounts"] * (settings.rollout.mounts.around(policy.robot.camera) != policy.camera_ranges)
    changed += ["scenes"] * (sorted(map(_hash, scenes.values())) != sorted(folder.record["scenes"].values()))
    if changed:
        raise NavolError(
            f"the run in {folder.path} was begun with other {' and '.join(changed)}: to go on from its weights, "
            f"choose another --out and give --init {folder.path}"
        )


def _hash(scene: Scene) -> str:
    """Of the geometry as it was read, so that it covers the files that a scene file refers to."""
    return hashlib.sha256(scene.triangles.round(4).tobytes()).hexdigest()
