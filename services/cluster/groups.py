"""How each role is launched and kept at work."""

import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import pyarrow as pa
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

from navol.actors.report import ChunkReport
from navol.evaluation.validation import Trials
from navol.learner.learner import Round
from navol.services.cluster.actor_group import ActorGroup
from navol.services.cluster.learner_actor import LearnerActor
from navol.services.cluster.replay_actor import ReplayActor
from navol.services.cluster.resource_plan import ResourcePlan
from navol.services.cluster.rollout_actors import RolloutActor, ValidationActor
from navol.services.cluster.weight_cache import WeightCache
from navol.services.training.run import Run

_CHUNKS_IN_FLIGHT = 3
"""The most chunks of one actor that are being collected, queued or on the way to replay."""
_VALIDATION_GPUS = 0.01
"""Where actors hold GPUs, validation borrows this much of the first rank's, so that it needs no place of its own."""
_LOADING_PATIENCE = 15.0


def here() -> NodeAffinitySchedulingStrategy:
    """On the supervisor's node, which has the run folder."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


@dataclass
class _Chunk:
    actor: int
    reference: ray.ObjectRef
    content: tuple[pa.RecordBatch, ChunkReport]
    """Holding it pins a copy on this node, so the chunk outlives the node that made it."""
    sent: bool = False


class Replay(ActorGroup):
    role = "replay"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.unstored: dict[int, _Chunk] = {}
        self.suppliers: WeakSet[ActorGroup] = WeakSet()

    @property
    def coming(self) -> int:
        """Chunks that have been asked for and are not yet stored."""
        return len(self.unstored) + sum(len(group.calls) for group in self.suppliers if group.ready)

    def launch(self) -> list[ray.ObjectRef]:
        for chunk in self.unstored.values():  # The buffer knows them by number, so none is stored twice.
            chunk.sent = False
        self.actors = [ray.remote(ReplayActor).options(num_cpus=0, scheduling_strategy=here()).remote()]
        return [self.actors[0].start.remote(self.run.new_replay(self.run.new_number()))]

    def accept(self, actor: int, reference: ray.ObjectRef, content: tuple[pa.RecordBatch, ChunkReport]) -> None:
        self.unstored[self.run.new_number()] = _Chunk(actor, reference, content)

    def work(self) -> None:
        for number, chunk in self.unstored.items():
            if not chunk.sent:
                chunk.sent = True
                self.call(self.actors[0].add.remote(number, chunk.reference), partial(self._stored, number))

    def _stored(self, number: int, rows: int) -> None:
        chunk = self.unstored.pop(number)
        self.run.record_chunk(chunk.actor, chunk.content[1], rows)


class Learners(ActorGroup):
    role = "learner"

    def __init__(self, run: Run, resources: ResourcePlan, replay: Replay, scratch: Path) -> None:
        super().__init__(run)
        self.done = False
        """Whether the run's last weights have been published."""
        self.weights = WeightCache(run.policy)
        self._replay, self._size = replay, resources.learners
        self._bundle = {"CPU": resources.share} | ({"GPU": resources.learner_gpus} if resources.learner_gpus else {})
        self.lent_gpus = _VALIDATION_GPUS if resources.actor_gpus else 0
        self._placement = ray.util.placement_group([self._bundle] * self._size, strategy="PACK")
        self._scratch = scratch

    @property
    def placed(self) -> bool:
        return ray.util.placement_group_table(self._placement)["state"] == "CREATED"

    def place(self, rank: int) -> PlacementGroupSchedulingStrategy:
        return PlacementGroupSchedulingStrategy(self._placement, rank)

    def launch(self) -> list[ray.ObjectRef]:
        """Every rank begins from the last published state, at a rendezvous of its own."""
        kind = ray.remote(LearnerActor).options
        cpus, gpus = self._bundle["CPU"], round(self._bundle.get("GPU", 0) - self.lent_gpus, 4)
        self.actors = [
            kind(num_cpus=cpus, num_gpus=gpus, scheduling_strategy=self.place(rank)).remote()
            for rank in range(self._size)
        ]
        settings, state = self.run.settings, ray.put(self.run.state)
        rendezvous: Any = None
        if self._size > 1 and settings.address:
            rendezvous = self.actors[0].host_rendezvous.remote(self._size)
        elif self._size > 1:  # A TCP store would listen on every interface.
            rendezvous = self._scratch / uuid.uuid4().hex
        return [
            actor.start.remote(self.run.schedule.learner, state, settings.seed, rank, self._size, rendezvous)
            for rank, actor in enumerate(self.actors)
        ]

    def work(self) -> None:
        if self.calls or self.done:
            return
        last = self.run.ending
        replay = self._replay.actors[0] if self._replay.ready else None
        for actor in self.actors:
            self.call(actor.train.remote(replay, self.run.progress, last), partial(self._answered, last))

    def _answered(self, last: bool, round: Round | None) -> None:
        self.done = last and not self.calls
        self.work()  # Before the checkpoint is written, so that the learner does not wait for the disk.
        if round:
            self.run.publish(round)


class Rollouts(ActorGroup):
    role = "rollout"

    def __init__(
        self, run: Run, index: int, resources: ResourcePlan, scenes: ray.ObjectRef, replay: Replay, learners: Learners
    ) -> None:
        super().__init__(run)
        self._index, self._scenes, self._replay, self._learners = index, scenes, replay, learners
        self._resources = {"num_cpus": resources.share, "num_gpus": resources.actor_gpus}
        self._backend = run.settings.backend(gpu=resources.actor_gpus > 0)
        self.patience = _LOADING_PATIENCE if self._backend.traits.loads_slowly else 1.0
        self._version = -1
        replay.suppliers.add(self)

    def launch(self) -> list[ray.ObjectRef]:
        run, settings, weights = self.run, self.run.settings, self._learners.weights
        self._version = weights.whole_version
        self.actors = [ray.remote(RolloutActor).options(**self._resources).remote()]
        arguments = settings.rollout, weights.whole, self._scenes, self._backend, settings.seed, run.new_number()
        return [self.actors[0].start.remote(*arguments, settings.teaching, run.teachers)]

    def work(self) -> None:
        if self.run.ending or not (self._learners.ready or self.run.begun):
            return
        unstored = sum(chunk.actor == self._index for chunk in self._replay.unstored.values())
        queue = self.run.schedule.queued_calls
        while (
            len(self.calls) < min(queue, _CHUNKS_IN_FLIGHT - unstored) and self._replay.coming < self.run.chunks_wanted
        ):
            policy = self.run.policy
            news = self._learners.weights.trained_part(policy) if policy.description.version != self._version else None
            reference, self._version = self.actors[0].collect.remote(news), policy.description.version
            self.call(reference, partial(self._replay.accept, self._index, reference))


class Validation(ActorGroup):
    role = "validation"

    def __init__(self, run: Run, resources: ResourcePlan, scenes: ray.ObjectRef, learners: Learners) -> None:
        super().__init__(run)
        self._scenes = scenes
        self._learners, self._backend = learners, run.settings.backend(gpu=resources.actor_gpus > 0)
        self.patience = _LOADING_PATIENCE if self._backend.traits.loads_slowly else 1.0

    def launch(self) -> list[ray.ObjectRef]:
        lent = self._learners.lent_gpus
        beside_a_rank = {"num_gpus": lent, "scheduling_strategy": self._learners.place(0)} if lent else {}
        self.actors = [ray.remote(ValidationActor).options(num_cpus=0, **beside_a_rank).remote()]
        episodes = self.run.settings.validation.episodes
        return [self.actors[0].start.remote(self._learners.weights.whole, episodes, self._backend, self._scenes)]

    def allowed_silence(self) -> float:
        """No call does more than a start does. A start is given long only while nobody waits for it."""
        run = self.run
        if not (self.ready or (run.ending and run.slowest_start)):
            return super().allowed_silence()
        return max(run.settings.stall_seconds * self.patience, 3 * run.slowest_start) * (1 + self.failures)

    def work(self) -> None:
        """What a lost actor was validating is still due, so the next one begins it again."""
        if not self.calls and (policy := self.run.to_validate(last=False)):
            self.call(self.actors[0].begin.remote(policy.trained_part(), self.run.gains.lacks_baseline), self._answered)

    def _answered(self, trials: Trials | None) -> None:
        if trials is None:
            self.call(self.actors[0].advance.remote(), self._answered)
        else:
            self.run.record_validation(trials)
