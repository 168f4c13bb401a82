"""The rollout actor's work: the policy drives, the planner labels, and the rows leave in chunks."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
import pyarrow as pa

from navol.actors.backend import Backend
from navol.actors.report import ChunkReport
from navol.actors.teachers import Teachers, Teaching, sensors_to_render, teacher_agents
from navol.actors.training_rollout import TRAINING_RULES, RolloutSettings, training_rollout
from navol.arrays import Rows
from navol.policy.checkpoint import Checkpoint
from navol.policy.model import Model
from navol.policy.torch_engine import TorchEngine
from navol.replay.rows import to_arrow
from navol.runtime.driver import PolicyDriver
from navol.scenes.scene import Scene
from navol.types import Plan

_SCENE_NAME_BYTES = 48


class Collector:
    """Owns a simulator, a planner and a copy of the policy. `number` must differ among all collectors of a run."""

    def __init__(
        self,
        settings: RolloutSettings,
        policy: Checkpoint,
        scenes: Sequence[Scene],
        backend: Backend,
        seed: int,
        number: int,
        teaching: Teaching = Teaching(),
        checkpoints: Mapping[str, Checkpoint] | None = None,
    ) -> None:
        """`checkpoints` are those of `teaching`, already loaded, since an actor's node may not have their files."""
        self._settings, self._number, self._version = settings, number, policy.description.version
        self._rng = np.random.default_rng([seed, number])
        self._engine = TorchEngine(policy, backend.device, collecting=True)
        model, count = cast(Model, self._engine.model), settings.environments
        self._model = model
        checkpoints = teaching.checkpoints(model.robot) if checkpoints is None else checkpoints
        agents = teacher_agents(teaching, checkpoints)
        sensors = sensors_to_render(model.sensors, agents, checkpoints)
        self._rollout = training_rollout(
            settings,
            model.robot,
            sensors,
            model.horizon,
            scenes,
            backend,
            TRAINING_RULES,
            seed,
            self._rng,
            perceives=model.perceives,
        )
        self._policy = PolicyDriver(self._engine, count, int(self._rng.integers(2**62)), always_plan=True)
        self._teachers = Teachers(teaching, agents, self._rollout, self._rng)
        self._policy_drives, self._colour_alone = np.zeros((2, count), bool)
        self._scenes = np.zeros(count, f"S{_SCENE_NAME_BYTES}")
        self._report = ChunkReport(self._version)

    def warm_up(self) -> None:
        """Take one step and drop it, so that no chunk's time includes compiling."""
        self._rollout.advance(self._decide()[1])

    def collect(self, policy: Checkpoint | None = None) -> tuple[pa.RecordBatch, ChunkReport]:
        """The next chunk, driven by `policy` if one is given and otherwise by the last. Its trained part will do."""
        if policy is not None and policy.description.version != self._version:
            self._model.load_weights(policy.weights)
            self._version = policy.description.version
        report = self._report = ChunkReport(self._version)
        steps: list[Rows] = []
        for _ in range(self._settings.chunk_steps):
            rows, plan = self._decide()
            steps.append(rows)
            policy_episodes = set(self._rollout.numbers[self._policy_drives].tolist())
            with self._timing("move"):
                ended = self._rollout.advance(plan)
            report.steps += self._rollout.count
            for outcome in ended:
                report.count(outcome.steps)
            report.results += [(o.success, o.contacts > 0) for o in ended if o.number in policy_episodes]
        return to_arrow({name: np.concatenate([rows[name] for rows in steps]) for name in steps[0]}), report

    def _decide(self) -> tuple[Rows, Plan]:
        """One labelled row for each robot, and the plan that it is to follow."""
        with self._timing("render"):
            observation = self._rollout.observe()
        for slot in np.flatnonzero(observation.first).tolist():
            self._policy_drives[slot] = self._rng.random() < self._settings.policy_share
            self._colour_alone[slot] = self._model.perceives and self._rng.random() < self._settings.colour_alone
            self._scenes[slot] = self._rollout.episodes[slot].floor.scene.name.encode()
        with self._timing("policy"):
            plan = self._policy.plan(observation.without_depth(self._colour_alone))
            self._rollout.check(plan, "the model")
        with self._timing("label"):
            labels, other = self._teachers.teach(observation, plan, self._model.labels)
            if sight := self._policy.map.colour_sight:
                measured = sight.has_depth | (observation.ranges is not None)
                labels |= self._rollout.perception_labels(sight.eyes, sight.view.slopes)
                labels |= sight.inputs | {"measured": measured.astype(np.uint8)}
        stamps = {
            "scene": self._scenes.copy(),
            "episode": self._rollout.numbers + (self._number << 32),
            "policy_version": np.full(self._rollout.count, self._version, np.int32),
        }
        rows = self._model.to_store(self._engine.features(self._policy.inputs, self._policy.state)) | labels | stamps
        return rows, plan.where(self._policy_drives, other)

    @contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._report.seconds[part] = self._report.seconds.get(part, 0.0) + time.perf_counter() - start
