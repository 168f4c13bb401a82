"""Running the heats of a contest on a Ray cluster."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator

from navol.errors import NavolError, require
from navol.evaluation.contest import Contest, Heat, Result
from navol.plugins import search_working_folder
from navol.services.cluster.connection import joined


def run_on_cluster(contest: Contest, pending: Iterable[list[Heat]], address: str) -> Iterator[list[Result]]:
    """The results in order. Each batch of heats takes a CPU, and a GPU if the contest uses them."""
    with joined(address):
        import ray

        needed = "GPU" if contest.backend.gpu else "CPU"
        places = int(ray.available_resources().get(needed, 0))
        require(places, f"the cluster at {address} has no free {needed}")
        # Left alone, Ray would start a new process for every task that has a GPU.
        task = ray.remote(num_cpus=1, num_gpus=int(contest.backend.gpu), max_calls=0)(_run)
        shared, running = ray.put(ray.cloudpickle.dumps(contest)), deque[ray.ObjectRef]()
        try:
            for heats in pending:
                running.append(task.remote(shared, heats))
                if len(running) > 2 * places:
                    yield ray.get(running.popleft())
            yield from map(ray.get, running)
        except ray.exceptions.RayError as error:
            raise NavolError(f"a heat failed on the cluster: {getattr(error, 'cause', error)}") from error


def _run(contest: bytes, heats: list[Heat]) -> list[Result]:
    search_working_folder()  # The contest may hold classes of the user's own.
    return pickle.loads(contest).run(heats)
