"""A run's scenes for actors on other nodes, which need share no disk with the supervisor."""

import copy
from collections.abc import Sequence
from typing import Any

import ray

from navol.errors import NavolError
from navol.scenes.scene import Scene
from navol.services.cluster.groups import here


class RemoteScenes(Sequence[Scene]):
    """Made on the supervisor's node. Each scene is loaded there, by a task, when it is asked for."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes, self._count, self._home = ray.put(scenes), len(scenes), here()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        task = _load.options(num_cpus=0, scheduling_strategy=self._home)
        loaded = ray.get(task.remote(self._scenes, range(self._count)[index]))
        if isinstance(loaded, NavolError):
            raise loaded
        return copy.deepcopy(loaded)  # Its arrays would pin the object store for as long as the scene is held.


@ray.remote
def _load(scenes: Sequence[Scene], index: int) -> Scene | NavolError:
    try:
        return scenes[index]
    except NavolError as error:  # Raised, it would reach the user wrapped in a traceback.
        return error
