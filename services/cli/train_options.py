"""The settings of `navol train`, from its options, its file, the run folder and the model."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import tyro

from navol.actors.agents import Agent, names_a_checkpoint
from navol.actors.teachers import Teaching
from navol.errors import require
from navol.policy.description import Description
from navol.policy.versions import policy_path
from navol.robot.settings import Robot
from navol.scenes.readers.files import check_reading_has_scenes
from navol.services.cli.arguments import parse_arguments
from navol.services.cluster.resource_plan import plan_this_machine
from navol.services.options import Flat
from navol.services.training.run_folder import has_trained, saved_settings
from navol.services.training.settings import TrainSettings
from navol.settings import overlay, parse, read_yaml
from navol.text import warn

_NO_BUDGET = {"minutes": None, "steps": None}


@dataclass(frozen=True)
class Options:
    """Train a policy by online imitation. The same --out again resumes the run, with its saved settings."""

    out: Path
    """The run's folder."""
    config: Path | None = None
    """A YAML file of settings, laid out as a run's settings.yaml. Options overrule it."""
    settings: Annotated[TrainSettings, Flat] = TrainSettings()


def read_options(arguments: list[str]) -> tuple[Path, TrainSettings]:
    """Options overrule the config file, which overrules the saved settings of the run or else the model's defaults."""
    first = parse_arguments(Options, "train", arguments)
    out = first.out.expanduser()
    saved, config = saved_settings(out), read_yaml(first.config) if first.config else {}
    if not saved and has_trained(out):
        missing = f"{out / 'settings.yaml'} is missing"
        require(first.config, f"{missing}: put back a copy, give one as --config, or begin anew with --init {out}")
        warn(f"{missing}, so every setting that {first.config} and the options leave out has its default")
    # A budget is the whole budget: its minutes are not added to the steps of a lower layer.
    if config.keys() & _NO_BUDGET.keys():
        config = _NO_BUDGET | config

    def on_top_of(lowest: dict[str, Any]) -> TrainSettings:
        underneath = parse(TrainSettings, overlay(lowest, config), first.config or out / "settings.yaml")
        return parse_arguments(Options, "train", arguments, Options(tyro.MISSING, None, underneath)).settings

    given = on_top_of({})
    settings = on_top_of(saved or _model_defaults(given))
    unnamed = " ".join(f"--{option} {name}" for option, name in settings.plugins.items() - given.plugins.items())
    require(not unnamed, f"a run folder may not choose what is imported: if you trust that code, give {unnamed} again")
    if first.settings.minutes or first.settings.steps:
        settings = replace(settings, minutes=first.settings.minutes, steps=first.settings.steps)
    # Saved paths must hold wherever the run is resumed from.
    robot = str(Path(settings.robot).resolve()) if settings.robot and Path(settings.robot).is_file() else settings.robot
    scenes, init = (
        tuple(path.expanduser().absolute() for path in settings.scenes),
        settings.init and policy_path(settings.init).resolve(),
    )
    check_reading_has_scenes(given.reading, settings.scenes)
    _check(settings)
    labeller, driver = settings.teaching.labeller, settings.teaching.driver
    teaching = Teaching(_lasting_name(labeller), driver and _lasting_name(driver))
    return out, replace(settings, robot=robot, scenes=scenes, init=init, teaching=teaching)


def _lasting_name(teacher: str) -> str:
    """A checkpoint's path becomes absolute. A class is imported, so that a wrong name fails early."""
    if not names_a_checkpoint(teacher):
        Agent.named(teacher)
        return teacher
    return teacher if teacher == "pretrained" else str(policy_path(teacher).absolute())


def _model_defaults(settings: TrainSettings) -> dict[str, Any]:
    if settings.init is None:
        return Description(settings.model or "compact", settings.model_settings, Robot()).training_defaults
    known = Description.load(policy_path(settings.init), settings.model)
    return replace(known, settings=known.settings | settings.model_settings).training_defaults | {"robot": None}


def _check(settings: TrainSettings) -> None:
    """Refuse the combinations of settings that cannot work. It runs once all their sources are merged."""
    settings.grpc.check()
    settings.schedule.check()
    backend = settings.backend(gpu=False)
    if settings.reinforcement:
        require(settings.in_process and settings.epochs, "reinforcement learning needs --in-process and --epochs")
        require(settings.teaching == Teaching(), "reinforcement learning has no --labeller and no --driver")
        require(find_spec("sb3_contrib"), "reinforcement learning needs navol's extra `ppo`: pip install 'navol[ppo]'")
    if not settings.address:  # On a cluster, only the actors' nodes need the simulator.
        backend.check_installed()
    if not (settings.in_process or settings.address):
        plan_this_machine(settings)
