"""`navol train`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import tyro

from navol.errors import NavolError, require
from navol.policy.checkpoint import Description
from navol.policy.versions import policy_path, version_path
from navol.robot.settings import Robot
from navol.services.arguments import Flat, parse_arguments
from navol.services.cluster.connection import connect
from navol.services.cluster.division import divide_this_machine
from navol.services.display import Display, say
from navol.services.exporters import prometheus_server
from navol.services.in_process import train_in_process
from navol.services.open_run import open_run
from navol.services.rpc.server import check_port, policy_server
from navol.services.rpc.store import PolicyStore
from navol.services.run import Run
from navol.services.run_folder import saved_settings
from navol.services.train_settings import TrainSettings
from navol.settings import overlay, parse, read_yaml
from navol.sim.isaac.launch import check_installed

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Options:
    """Train a policy by online imitation. The same --out again resumes the run, with its saved settings."""

    out: Path
    """The run's folder."""
    config: Path | None = None
    """A YAML file of settings, laid out as a run's settings.yaml. Options overrule it."""
    settings: Annotated[TrainSettings, Flat] = TrainSettings()


def main(arguments: list[str]) -> int:
    out, settings = _read_options(arguments)
    _check(settings)
    run = open_run(out, settings)
    with closing(run.folder):
        if run.ending:
            say(f"The run in {out} has spent its budget. Give more --minutes or --steps to go on.")
        else:
            _train(run)
    status = run.status
    say(
        f"{status['labelled_steps']:,} labelled steps and {status['updates']:,} updates in {status['seconds']:.0f} s: "
        f"{status['trajectories_per_hour']:,.0f} trajectories/hour of {status['mean_trajectory_steps'] or 0:.0f} steps"
    )
    say(f"Policy: {version_path(out, status['policy_version'])}")
    if run.stop_signal is None:
        return 0
    say("Stopped and saved. The same command resumes.")
    return 128 + run.stop_signal


def _check(settings: TrainSettings) -> None:
    """What can be checked only once every layer of settings is in place."""
    settings.grpc.check()
    _ = settings.schedule, settings.teaching.sensors, settings.backend(gpu=False).simulator_class
    if settings.reinforcement:
        require(settings.in_process and settings.epochs, "reinforcement learning needs --in-process and --epochs")
        require(find_spec("sb3_contrib"), "reinforcement learning needs navol's extra `ppo`: pip install 'navol[ppo]'")
    if settings.simulator == "isaac" and not settings.address:  # On a cluster, only the actors' nodes need it.
        check_installed(settings.isaac)
    if not (settings.in_process or settings.address):
        divide_this_machine(settings)


def _read_options(arguments: list[str]) -> tuple[Path, TrainSettings]:
    """Options overrule the config file, which overrules the saved settings of the run or else the model's defaults."""
    first = parse_arguments(Options, "train", arguments)
    out = first.out.expanduser()
    saved, config = saved_settings(out), read_yaml(first.config) if first.config else {}

    def on_top_of(lowest: dict[str, Any]) -> TrainSettings:
        underneath = parse(TrainSettings, overlay(lowest, config), first.config or out / "settings.yaml")
        return parse_arguments(Options, "train", arguments, Options(tyro.MISSING, None, underneath)).settings

    given = on_top_of({})
    settings = on_top_of(saved or _model_defaults(given))
    unnamed = " ".join(f"--{option} {name}" for option, name in settings.plugins.items() - given.plugins.items())
    require(not unnamed, f"a run folder may not choose what is imported: if you trust that code, give {unnamed} again")
    # A budget on the command line is the whole budget.
    if first.settings.minutes or first.settings.steps:
        settings = replace(settings, minutes=first.settings.minutes, steps=first.settings.steps)
    # Saved paths must hold wherever the run is resumed from.
    robot = str(Path(settings.robot).resolve()) if settings.robot and Path(settings.robot).is_file() else settings.robot
    scenes, init = (
        tuple(path.expanduser().absolute() for path in settings.scenes),
        settings.init and policy_path(settings.init).resolve(),
    )
    return out, replace(settings, robot=robot, scenes=scenes, init=init)


def _model_defaults(settings: TrainSettings) -> dict[str, Any]:
    if settings.init is None:
        return Description(settings.model or "compact", settings.model_settings, Robot()).training_defaults
    known = Description.load(policy_path(settings.init), settings.model)
    return replace(known, settings=known.settings | settings.model_settings).training_defaults | {"robot": None}


def _train(run: Run) -> None:
    settings = run.settings
    if run.tally.labelled_steps:
        say(f"Resuming from version {run.policy.description.version}, at {run.progress:.0%} of the budget")
    check_port(settings.grpc)
    with ExitStack() as stack:
        say(f"Metrics: {stack.enter_context(prometheus_server(settings.metrics_port, lambda: run.status))}")
        stack.enter_context(_stopping_gently(run))
        if not settings.in_process:
            division = stack.enter_context(connect(run))
            stack.enter_context(_stopping_gently(run))  # Ray has put its own handlers in.
        store = PolicyStore(run.folder.path)
        say(f"gRPC: {stack.enter_context(policy_server(settings.grpc, store, lambda: run.status))}")
        run.watchers.append(stack.enter_context(closing(Display())).show)
        try:
            if settings.reinforcement:
                from navol.services.reinforcement import train_by_reinforcement  # It needs an extra.

                train_by_reinforcement(run)
            elif settings.in_process:
                train_in_process(run)
            else:
                from navol.services.cluster.supervisor import Supervisor  # Ray must not be imported before `connect`.

                Supervisor(run, division).train()
            run.finish()
        except NavolError as error:
            intact = version_path(run.folder.path, run.policy.description.version)
            raise NavolError(f"{error}. The last good checkpoint is {intact}") from error


@contextmanager
def _stopping_gently(run: Run) -> Iterator[None]:
    """Ctrl-C or SIGTERM asks the run to save and end."""

    def stop(number: int, frame: object) -> None:
        run.stop_signal = number

    before = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
