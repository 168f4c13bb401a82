"""Serves a run's scenes to actors on other nodes, so that they need no disk in common with the supervisor."""

import copy
from collections.abc import Sequence
from typing import Any

import ray

from navol.errors import NavolError
from navol.scenes.scene import Scene
from navol.services.cluster.groups import here


class RemoteScenes(Sequence[Scene]):
    """A sequence of scenes that any node can read. Create it on the supervisor's node, where a task loads each one."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes = ray.put(scenes)
        self._count = len(scenes)
        self._home = here()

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
    except NavolError as error:  # If it were raised here, Ray would wrap it in a traceback.
        return error
