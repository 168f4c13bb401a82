"""How CPUs and GPUs are shared among a run's roles."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch

from navol.errors import require
from navol.services.training.settings import TrainSettings

_LEAST_SHARE = 0.5
"""Of a CPU, for an actor or a learner rank."""
_ACTORS_PER_LEARNER = 4
_CROWDED_RANK = 0.6
"""A rank's share of its GPU when actors need the rest. Over a half keeps two ranks apart, as NCCL demands."""
_GRAIN = 10_000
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
    """The share of one GPU that each has, or 0."""
    elastic: bool
    """Whether nodes that join later get actors too."""

    def actors_on(self, resources: Mapping[str, float]) -> int:
        """How many actors should run, now that the cluster has these resources."""
        room = int(resources.get("CPU", 0) / self.share) - self.learners
        if self.actor_gpus:
            room = min(room, self.gpu_places(resources.get("GPU", 0)))
        return max(room if self.elastic else min(room, self.actors), 0)

    def gpu_places(self, gpus: float) -> int:
        """How many actors fit beside the learner. No share spans two GPUs."""
        ranks = self.learners if self.learner_gpus else 0
        alone, beside_a_rank = (int(free / self.actor_gpus + 1e-6) for free in (1, 1 - self.learner_gpus))
        return (int(gpus) - ranks) * alone + ranks * beside_a_rank

    def __str__(self) -> str:
        actor, rank = (f" and {gpus:g} GPU" * (gpus > 0) for gpus in (self.actor_gpus, self.learner_gpus))
        return (
            f"Roles: rollout actors {self.actors} x {self.share:g} CPU{actor}, "
            f"learner ranks {self.learners} x {self.share:g} CPU{rank}, "
            f"out of {self.cpus:g} CPUs and {self.gpus:g} GPUs"
        )


def plan_resources(settings: TrainSettings, cpus: float, gpus: float, most_actors: float = math.inf) -> ResourcePlan:
    """Unless the settings give their number, actors take what the learner leaves: every CPU, or every GPU."""
    learners, learns_on_gpus, acts_on_gpus = settings.learners, settings.learns_on(gpus), settings.acts_on(gpus)
    spare = int(gpus) - learners * learns_on_gpus
    learner_gpus = learns_on_gpus * (settings.learner_gpus or (_CROWDED_RANK if acts_on_gpus and not spare else 1))
    actor_gpus = acts_on_gpus * (settings.actor_gpus or (1 if spare else 1 - learner_gpus))
    resources = ResourcePlan(cpus, gpus, 0, learners, 1, round(actor_gpus, 4), learner_gpus, settings.actors is None)
    require(actor_gpus or not acts_on_gpus, "the learner leaves no GPU for the actors: lower --learner-gpus")

    wanted = resources.gpu_places(gpus) if actor_gpus else most_actors
    count = settings.actors or max(int(min(cpus - learners, wanted)), 1)
    if actor_gpus and settings.actor_gpus is None:
        each = math.ceil(count / (spare or learners))
        resources = replace(resources, actor_gpus=max(math.floor(actor_gpus / each * _GRAIN + 1e-6), 1) / _GRAIN)
    require(
        not actor_gpus or count <= resources.gpu_places(gpus),
        f"{count} rollout actors with {resources.actor_gpus:g} GPU each do not fit beside the learner on {gpus:g} "
        "GPUs: lower --actors, --actor-gpus or --learner-gpus",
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
