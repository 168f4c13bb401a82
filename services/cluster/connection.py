"""Starting a private Ray that stays on loopback, or joining a cluster.

Ray reads some of its switches when it is first imported, so this module imports it late.
"""

import logging
import os
import secrets
import site
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import psutil

from navol.errors import NavolError
from navol.files import scratch_folder
from navol.plugins import worker_environment
from navol.services.cluster.resource_plan import ResourcePlan, plan_resources, plan_this_machine
from navol.services.training.run import Run
from navol.text import say

_OBJECT_STORE_BYTES = 300 << 20
_WORKER_ENVIRONMENT = {"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@contextmanager
def connect(run: Run) -> Iterator[ResourcePlan]:
    """Have Ray for the length of the block. Yields how its resources are divided."""
    if run.settings.address:
        with joined(run.settings.address):
            yield _wait_for_nodes(run)
        return
    resources = plan_this_machine(run.settings)
    say(str(resources))
    with private(resources, sum(array.nbytes for array in run.policy.weights.values())) as dashboard:
        say(f"Ray dashboard: {dashboard}")
        yield resources


@contextmanager
def private(resources: ResourcePlan, weight_bytes: int = 0) -> Iterator[str]:
    """A Ray of this process's own. Yields where its dashboard and its token are."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On Linux too, this is what keeps Ray on loopback.
    with ExitStack() as after_shutdown, _quiet_ray() as scratch:
        try:
            yield _start(resources, weight_bytes, scratch)
        finally:  # They are listed first, since the shutdown orphans them.
            after_shutdown.callback(_kill_workers, psutil.Process().children(recursive=True))


def _kill_workers(processes: list[psutil.Process]) -> None:
    """Ray's shutdown leaves its workers to end themselves, and now and then one hangs as it does so."""
    for process in processes:
        with suppress(psutil.Error):
            if process.name().startswith("ray::"):
                process.kill()


@contextmanager
def joined(address: str) -> Iterator[None]:
    with _quiet_ray() as scratch:
        import ray

        workers = _WORKER_ENVIRONMENT | worker_environment()
        try:
            with chdir(scratch):
                ray.init(address=address, runtime_env={"env_vars": workers}, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise NavolError(f"cannot join Ray at {address}: {error}") from error
        yield


@contextmanager
def _quiet_ray() -> Iterator[Path]:
    """Yields a folder to start Ray in: workers import from there first, and a clone's navol/ would hide ours."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_USAGE_STATS_REPORT_URL"] = "http://127.0.0.1:9/"
    import ray

    with scratch_folder() as scratch:
        try:
            yield scratch
        finally:
            ray.shutdown()


def _start(resources: ResourcePlan, weight_bytes: int, scratch: Path) -> str:
    import ray

    token = scratch / "token"
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    os.environ.pop("RAY_AUTH_TOKEN", None)
    os.environ["RAY_AUTH_MODE"], os.environ["RAY_AUTH_TOKEN_PATH"] = "token", str(token)
    # Unless its home holds this file, Ray asks the clouds' metadata addresses where it is, even with statistics off.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    workers = _WORKER_ENVIRONMENT | worker_environment()
    workers |= {"HOME": str(Path.home()), "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    os.environ["PYTHONUSERBASE"], os.environ["HOME"] = site.getuserbase(), str(scratch)
    # Ray's dashboard leaves a temporary folder of its own behind, unless that lies in ours. The logs stay outside.
    workers["TMPDIR"], os.environ["TMPDIR"] = str(scratch.parent), str(scratch)
    os.environ.setdefault("RAY_TMPDIR", workers["TMPDIR"])
    try:
        with chdir(scratch):
            context = ray.init(
                address="local",
                num_cpus=int(resources.cpus),
                num_gpus=int(resources.gpus),
                object_store_memory=_OBJECT_STORE_BYTES + 12 * weight_bytes,
                runtime_env={"env_vars": workers},
                logging_level=logging.ERROR,
            )
    finally:
        os.environ["HOME"], os.environ["TMPDIR"] = workers["HOME"], workers["TMPDIR"]
    return f"http://{context.dashboard_url} (its token is in {token})"


def _wait_for_nodes(run: Run) -> ResourcePlan:
    """`ray up` returns before the workers have joined, and other jobs may hold CPUs, so wait until the roles fit."""
    import ray

    settings = run.settings
    deadline, announced = time.monotonic() + settings.node_wait_seconds, False
    while True:
        free = ray.available_resources()
        try:
            resources = plan_resources(settings, free.get("CPU", 0), free.get("GPU", 0))
        except NavolError:
            if time.monotonic() > deadline or run.stop_signal:
                raise
            if not announced:
                say(f"Waiting up to {settings.node_wait_seconds:.0f} s for nodes to join or CPUs to come free")
            announced = True
            time.sleep(1)
        else:
            say(str(resources))
            return resources
