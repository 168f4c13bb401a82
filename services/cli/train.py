"""`navol train`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from navol.errors import NavolError
from navol.files import scratch_folder
from navol.policy.versions import version_path
from navol.services.cli.display import Display
from navol.services.cli.train_options import read_options
from navol.services.cluster.connection import connect
from navol.services.rpc.server import check_port, policy_server
from navol.services.rpc.store import PolicyStore
from navol.services.training.exporters import prometheus_server
from navol.services.training.in_process import train_in_process
from navol.services.training.open_run import open_run
from navol.services.training.run import Run
from navol.text import say

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(arguments: list[str]) -> int:
    out, settings = read_options(arguments)
    run = open_run(out, settings)
    with closing(run.folder):
        if run.complete:
            say(f"The run in {out} has spent its budget. Give more --minutes or --steps to go on.")
        else:
            _train(run)
    status = run.status
    say(
        f"{status['labelled_steps']:,} labelled steps and {status['updates']:,} updates in {status['seconds']:.0f} s: "
        f"{status['trajectories_per_hour']:,.0f} trajectories/hour of {status['mean_trajectory_steps'] or 0:.0f} steps"
    )
    for line in run.gains.describe():
        say(line)
    say(f"Policy: {version_path(out, status['policy_version'])}")
    if status["best_version"] not in (None, status["policy_version"]):
        say(f"An earlier version validated better: {version_path(out, status['best_version'])}")
    if run.stop_signal is None:
        return 0
    say("Stopped and saved. The same command resumes.")
    return 128 + run.stop_signal


def _train(run: Run) -> None:
    settings = run.settings
    if run.tally.labelled_steps:
        say(f"Resuming from version {run.policy.description.version}, at {run.progress:.0%} of the budget")
    check_port(settings.grpc)
    with ExitStack() as stack:
        say(f"Metrics: {stack.enter_context(prometheus_server(settings.metrics_port, lambda: run.status))}")
        stack.enter_context(_stopping_gently(run))
        if not settings.in_process:
            resources = stack.enter_context(connect(run))
            stack.enter_context(_stopping_gently(run))  # Ray has put its own handlers in.
        store = PolicyStore(run.folder.path)
        say(f"gRPC: {stack.enter_context(policy_server(settings.grpc, store, lambda: run.status))}")
        run.watchers.append(stack.enter_context(closing(Display())).show)
        try:
            if settings.reinforcement:
                from navol.services.training.reinforcement import train_by_reinforcement  # It needs an extra.

                train_by_reinforcement(run)
            elif settings.in_process:
                train_in_process(run)
            else:
                from navol.services.cluster.supervisor import Supervisor  # Ray must not be imported before `connect`.

                Supervisor(run, resources, stack.enter_context(scratch_folder())).train()
            run.finish()
        except Exception as error:
            run.fail()
            if not isinstance(error, NavolError):
                raise
            intact = version_path(run.folder.path, run.policy.description.version)
            raise NavolError(f"{error}. The last good checkpoint is {intact}") from error


@contextmanager
def _stopping_gently(run: Run) -> Iterator[None]:
    """Ctrl-C or SIGTERM asks the run to save and end."""
    before = {number: signal.signal(number, lambda received, _: run.stop(received)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
