"""How CPUs and GPUs are shared among a run's roles."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch

from navol.errors import require
from navol.services.training.settings import TrainSettings

_LEAST_SHARE = 0.5
"""The smallest share of a CPU that a rollout actor or a learner rank may have."""
_ACTORS_PER_LEARNER = 4
_SHARED_GPU_FRACTION = 0.6
"""A learner rank's share of its GPU when actors need the rest. Over half, since NCCL forbids two ranks on one GPU."""
_RESOURCE_STEPS = 10_000
"""Ray counts resources in ten-thousandths."""


@dataclass(frozen=True)
class ResourcePlan:
    cpus: float
    gpus: float
    actors: int
    learners: int
    share: float
    """CPUs for each actor and each rank."""
    actor_gpus: float
    learner_gpus: float
    """The share of one GPU that each learner rank has, or 0. `actor_gpus` is the same for each rollout actor."""
    elastic: bool
    """Whether nodes that join later get actors too."""

    def actors_on(self, resources: Mapping[str, float]) -> int:
        """How many actors should run, now that the cluster has these resources."""
        room = int(resources.get("CPU", 0) / self.share) - self.learners
        if self.actor_gpus:
            room = min(room, self.gpu_places(resources.get("GPU", 0)))
        return max(room if self.elastic else min(room, self.actors), 0)

    def gpu_places(self, gpus: float) -> int:
        """Return how many actors fit on `gpus` GPUs beside the learner. An actor's share never spans two GPUs."""
        ranks = self.learners if self.learner_gpus else 0
        alone, beside_a_rank = (int(free / self.actor_gpus + 1e-6) for free in (1, 1 - self.learner_gpus))
        return (int(gpus) - ranks) * alone + ranks * beside_a_rank

    def __str__(self) -> str:
        actor, rank = (f" and {gpus:g} GPU" if gpus > 0 else "" for gpus in (self.actor_gpus, self.learner_gpus))
        return (
            f"Roles: rollout actors {self.actors} x {self.share:g} CPU{actor}, "
            f"learner ranks {self.learners} x {self.share:g} CPU{rank}, "
            f"out of {self.cpus:g} CPUs and {self.gpus:g} GPUs"
        )


def plan_resources(settings: TrainSettings, cpus: float, gpus: float, most_actors: float = math.inf) -> ResourcePlan:
    """Divide `cpus` and `gpus` between the learner ranks and the rollout actors.

    Unless the settings give the number of actors, they take all the CPUs, or all the GPUs, that the learner leaves.
    """
    learners = settings.learners
    learns_on_gpus = settings.learns_on(gpus)
    acts_on_gpus = settings.acts_on(gpus)
    spare = int(gpus) - (learners if learns_on_gpus else 0)
    learner_gpus: float = 0
    actor_gpus: float = 0
    if learns_on_gpus:
        learner_gpus = settings.learner_gpus or (_SHARED_GPU_FRACTION if acts_on_gpus and not spare else 1)
    if acts_on_gpus:
        actor_gpus = settings.actor_gpus or (1 if spare else 1 - learner_gpus)
    resources = ResourcePlan(cpus, gpus, 0, learners, 1, round(actor_gpus, 4), learner_gpus, settings.actors is None)
    require(actor_gpus or not acts_on_gpus, "the learner leaves no GPU for the actors: lower --learner-gpus")

    wanted = resources.gpu_places(gpus) if actor_gpus else most_actors
    count = settings.actors or max(int(min(cpus - learners, wanted)), 1)
    if actor_gpus and settings.actor_gpus is None:
        each = math.ceil(count / (spare or learners))
        steps = max(math.floor(actor_gpus / each * _RESOURCE_STEPS + 1e-6), 1)
        resources = replace(resources, actor_gpus=steps / _RESOURCE_STEPS)
    require(
        not actor_gpus or count <= resources.gpu_places(gpus),
        f"{count} rollout actors with {resources.actor_gpus:g} GPU each do not fit beside the learner "
        f"on {gpus:g} GPUs: lower --actors, --actor-gpus or --learner-gpus",
    )
    require(
        (count + learners) * _LEAST_SHARE <= cpus,
        f"{count} rollout actors and {learners} learner ranks can never be scheduled on {cpus:g} CPUs, as each needs "
        "at least half of one: lower --actors or --learners",
    )
    return replace(resources, actors=count, share=1.0 if count + learners <= cpus else _LEAST_SHARE)


def plan_this_machine(settings: TrainSettings) -> ResourcePlan:
    cpus, gpus = len(os.sched_getaffinity(0)), torch.cuda.device_count()
    return replace(plan_resources(settings, cpus, gpus, _ACTORS_PER_LEARNER * settings.learners), elastic=False)
