"""How CPUs and GPUs are shared among a run's roles."""

import os
from dataclasses import dataclass

import torch

from navol.errors import require
from navol.services.train_settings import TrainSettings

_LEAST_SHARE = 0.5
"""Of a CPU, for an actor or a learner rank."""
_ACTORS_PER_LEARNER = 4


@dataclass(frozen=True)
class Division:
    cpus: float
    gpus: float
    actors: int
    learners: int
    share: float
    """CPUs for each actor and each rank."""
    on_gpus: bool
    """Whether each rank has a GPU."""
    elastic: bool
    """Whether CPUs that join later get actors too."""

    def actors_on(self, cpus: float) -> int:
        """How many actors should run, now that the cluster has this many CPUs."""
        room = max(int(cpus / self.share) - self.learners, 0)
        return room if self.elastic else min(room, self.actors)

    def __str__(self) -> str:
        rank = f"{self.share:g} CPU" + " and 1 GPU" * self.on_gpus
        return (
            f"Roles: rollout actors {self.actors} x {self.share:g} CPU, learner ranks {self.learners} x {rank}, "
            f"out of {self.cpus:g} CPUs and {self.gpus:g} GPUs"
        )


def divide(settings: TrainSettings, cpus: float, gpus: float, actors: int | None) -> Division:
    """Without a number of `actors`, they take every CPU that the learner leaves."""
    learners, on_gpus = settings.learners, settings.on_gpus(gpus)
    count = actors or max(int(cpus) - learners, 1)
    require(
        (count + learners) * _LEAST_SHARE <= cpus,
        f"{count} rollout actors and {learners} learner ranks can never be scheduled on {cpus:g} CPUs, as each needs "
        "at least half of one: lower --actors or --learners",
    )
    share = 1.0 if count + learners <= cpus else _LEAST_SHARE
    return Division(cpus, gpus, count, learners, share, on_gpus, elastic=actors is None)


def divide_this_machine(settings: TrainSettings) -> Division:
    cpus, learners = len(os.sched_getaffinity(0)), settings.learners
    actors = settings.actors or max(min(cpus - learners, _ACTORS_PER_LEARNER * learners), 1)
    return divide(settings, cpus, torch.cuda.device_count(), actors)
