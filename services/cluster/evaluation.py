"""Running the batches of an evaluation on a Ray cluster."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator

from navol.errors import NavolError, require
from navol.evaluation.evaluation import EpisodeBatch, Evaluation, Result
from navol.plugins import search_working_folder
from navol.services.cluster.connection import joined


def run_on_cluster(
    evaluation: Evaluation, pending: Iterable[list[EpisodeBatch]], address: str
) -> Iterator[list[Result]]:
    """The results in order. Each batch of batches takes a CPU, and a GPU if the evaluation uses them."""
    with joined(address):
        import ray

        needed = "GPU" if evaluation.backend.gpu else "CPU"
        places = int(ray.available_resources().get(needed, 0))
        require(places, f"the cluster at {address} has no free {needed}")
        # Left alone, Ray would start a new process for every task that has a GPU.
        task = ray.remote(num_cpus=1, num_gpus=int(evaluation.backend.gpu), max_calls=0)(_run)
        shared, running = ray.put(ray.cloudpickle.dumps(evaluation)), deque[ray.ObjectRef]()
        try:
            for batches in pending:
                running.append(task.remote(shared, batches))
                if len(running) > 2 * places:
                    yield ray.get(running.popleft())
            yield from map(ray.get, running)
        except ray.exceptions.RayError as error:
            raise NavolError(f"a batch failed on the cluster: {getattr(error, 'cause', error)}") from error


def _run(evaluation: bytes, batches: list[EpisodeBatch]) -> list[Result]:
    search_working_folder()  # The evaluation may hold classes of the user's own.
    return pickle.loads(evaluation).run(batches)
