"""The loop that keeps a run's actors at work, and replaces those that fail."""

import math
import time
from pathlib import Path

import ray

from navol.services.cluster.actor_group import ActorGroup
from navol.services.cluster.dashboard import Dashboard
from navol.services.cluster.groups import Learners, Replay, Rollouts, Validation, here
from navol.services.cluster.remote_scenes import RemoteScenes
from navol.services.cluster.resource_plan import ResourcePlan
from navol.services.training.run import Run

_RESIZE_SECONDS = 3.0


class Supervisor:
    def __init__(self, run: Run, resources: ResourcePlan, scratch: Path) -> None:
        """`scratch` is a folder for the length of the run."""
        self._run, self._resources = run, resources
        self._scenes = ray.put(RemoteScenes(run.scenes) if run.settings.address else run.scenes)
        self._replay = Replay(run)
        self._learners = Learners(run, resources, self._replay, scratch)
        validates = run.settings.validation.episodes
        self._validation = [Validation(run, resources, self._scenes, self._learners)] if validates else []
        self._rollouts: dict[int, Rollouts] = {}
        self._resized = -math.inf
        run.watchers.append(Dashboard(here()).show)

    def train(self) -> None:
        """Return once the budget is spent or a stop is asked for, with the last weights published and validated."""
        run, learners = self._run, self._learners
        while not run.ending:
            self._resize()
            self._turn([self._replay, learners, *self._rollouts.values(), *self._validation])
        for rollouts in self._rollouts.values():
            rollouts.stop()
        while not learners.done and (learners.ready or run.stop_signal is None):
            self._turn([self._replay, learners])
        run.announce_last_validation()
        while run.to_validate(last=True):
            self._turn([*self._validation])

    def _turn(self, groups: list[ActorGroup]) -> None:
        owners = {reference: group for group in groups for reference in group.calls}
        if owners and ray.wait(list(owners), timeout=0.25)[0]:
            for reference in ray.wait(list(owners), num_returns=len(owners), timeout=0)[0]:
                if reference in owners[reference].calls:
                    owners[reference].receive(reference)
        for group in groups:
            group.poll()
        self._run.actors = sum(group.ready for group in self._rollouts.values())
        self._run.tick()

    def _resize(self) -> None:
        """Follow the cluster as nodes come and go. The learner has first call on the CPUs."""
        if time.monotonic() - self._resized < (_RESIZE_SECONDS if self._rollouts else 0.2):
            return
        self._resized = time.monotonic()
        wanted = self._resources.actors_on(ray.cluster_resources())
        while len(self._rollouts) > wanted:
            self._rollouts.pop(min(self._rollouts, key=lambda index: (self._rollouts[index].ready, -index))).stop()
        while len(self._rollouts) < wanted and self._learners.placed:
            index = min(set(range(wanted)) - set(self._rollouts))
            self._rollouts[index] = Rollouts(
                self._run, index, self._resources, self._scenes, self._replay, self._learners
            )
