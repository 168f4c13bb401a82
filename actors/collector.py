"""The rollout actor's work: the policy drives, the planner labels, and the rows leave in chunks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from navol.actors.backend import Backend
from navol.actors.conditions import Conditions
from navol.actors.curriculum import training_episodes
from navol.actors.drivers import ExpertDriver
from navol.actors.report import ChunkReport
from navol.actors.rollout import Rollout
from navol.actors.rules import Rules
from navol.arrays import Floats, Rows
from navol.errors import require
from navol.policy.checkpoint import Checkpoint
from navol.policy.driver import PolicyDriver
from navol.replay.rows import to_arrow
from navol.robot.camera import MountRange
from navol.scenes.scene import Scene
from navol.types import Plan

_RULES = Rules(stuck_seconds=10.0)
"""By then a robot that goes nowhere has taught all it can."""
_FURTHEST = 100.0
"""Metres at which the label of the distance left is capped."""
_SCENE_NAME_BYTES = 48
_SHORT_STAY, _LONG_STAY = 16, 512


@dataclass(frozen=True)
class RolloutSettings:
    environments: int = 64
    """Robots that each actor simulates at once."""
    chunk_steps: int = 32
    """Steps of all of them in one chunk."""
    policy_share: float = 0.8
    """Share of episodes that the policy drives. The expert drives the rest."""
    scenes_at_once: int = 4
    """Scenes that each actor mixes its episodes from."""
    episodes_per_scene: int | None = None
    """Episodes in each of them before the actor takes others. By default 16, and 512 on Isaac, which loads slowly."""
    mounts: MountRange = MountRange()
    conditions: Conditions = Conditions()

    def __post_init__(self) -> None:
        require(1 <= self.environments <= 2048, f"rollout.environments must be from 1 to 2048, not {self.environments}")
        require(1 <= self.chunk_steps <= 512, f"rollout.chunk_steps must be from 1 to 512, not {self.chunk_steps}")
        require(
            1 <= self.scenes_at_once <= 64, f"rollout.scenes_at_once must be from 1 to 64, not {self.scenes_at_once}"
        )
        stay = self.episodes_per_scene
        require(stay is None or stay >= 16, f"rollout.episodes_per_scene must be 16 or more, not {stay}")
        require(0 <= self.policy_share <= 1, f"rollout.policy_share must be from 0 to 1, not {self.policy_share}")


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
    ) -> None:
        self._settings, self._number, self._version = settings, number, policy.description.version
        self._rng = np.random.default_rng([seed, number])
        model, count = policy.model().to(backend.device), settings.environments
        stay = settings.episodes_per_scene or (_LONG_STAY if backend.loads_slowly else _SHORT_STAY)
        conditions = settings.conditions if model.sensors.colour else replace(settings.conditions, materials=0)
        episodes = training_episodes(
            scenes, model.robot, settings.mounts, self._rng, settings.scenes_at_once, stay, conditions
        )
        self._rollout = Rollout(
            episodes,
            model.robot,
            model.sensors,
            model.horizon,
            count,
            backend,
            _RULES,
            conditions,
            int(self._rng.integers(2**62)),
        )
        self._policy = PolicyDriver(model, count, int(self._rng.integers(2**62)), collecting=True)
        self._expert = ExpertDriver(self._rollout)
        self._policy_drives = np.zeros(count, bool)
        self._scenes = np.zeros(count, f"S{_SCENE_NAME_BYTES}")
        self._report = ChunkReport(self._version)

    def warm_up(self) -> None:
        """Take one step and drop it, so that no chunk's time includes compiling."""
        self._rollout.advance(self._decide()[1])

    def collect(self, policy: Checkpoint | None = None) -> tuple[pa.RecordBatch, ChunkReport]:
        """The next chunk, driven by `policy` if one is given and otherwise by the last. Its trained part will do."""
        if policy is not None and policy.description.version != self._version:
            self._policy.model.load_weights(policy.weights)
            self._version = policy.description.version
        report = self._report = ChunkReport(self._version)
        steps: list[Rows] = []
        for _ in range(self._settings.chunk_steps):
            rows, waypoints = self._decide()
            steps.append(rows)
            policy_episodes = set(self._rollout.numbers[self._policy_drives].tolist())
            with self._timing("move"):
                ended = self._rollout.advance(waypoints)
            report.steps += len(waypoints)
            report.trajectories += len(ended)
            report.trajectory_steps += sum(outcome.steps for outcome in ended)
            report.results += [(o.success, o.contacts > 0) for o in ended if o.number in policy_episodes]
        return to_arrow({name: np.concatenate([rows[name] for rows in steps]) for name in steps[0]}), report

    def _decide(self) -> tuple[Rows, Floats]:
        """One labelled row for each robot, and the waypoints that it is to follow."""
        with self._timing("render"):
            observation = self._rollout.observe()
        for slot in np.flatnonzero(observation.first).tolist():
            self._policy_drives[slot] = self._rng.random() < self._settings.policy_share
            self._scenes[slot] = self._rollout.episodes[slot].floor.scene.name.encode()
        with self._timing("policy"):
            plan = self._policy.plan(observation)
        with self._timing("label"):
            expert = self._expert.plan(observation).waypoints
            labels = self._label(expert, plan)
        stamps = {
            "scene": self._scenes.copy(),
            "episode": self._rollout.numbers + (self._number << 32),
            "policy_version": np.full(len(expert), self._version, np.int32),
        }
        waypoints = np.where(self._policy_drives[:, None, None], plan.waypoints, expert)
        return self._policy.model.to_store(self._policy.features) | labels | stamps, waypoints

    def _label(self, expert: Floats, plan: Plan) -> Rows:
        """The critic must know bad paths too: it gets the chosen one, another candidate and a good one bent."""
        count, length, _ = expert.shape
        good = np.where(self._rng.random((count, 1, 1)) < 0.5, expert, plan.waypoints)
        steps = np.diff(good @ [1, 1j], prepend=0)
        turns = self._rng.normal(size=(count, 1)) + 0.4 * self._rng.normal(size=(count, length)).cumsum(1)
        bent = (steps * np.exp(1j * turns * self._rng.uniform(0, 0.6, (count, 1)))).cumsum(1)
        paths = np.stack([expert, plan.waypoints, plan.candidates[:, -1], np.stack([bent.real, bent.imag], 2)], axis=1)
        planner, poses, wanted = self._expert.planner, self._rollout.simulator.poses, self._policy.model.labels
        labels = {"expert": expert, "paths": paths[:, 1:], "remaining": planner.remaining.clip(max=_FURTHEST)}
        if "safety" in wanted or "regret" in wanted:
            safety, progress = planner.score(poses, paths)
            labels |= {"safety": safety[:, 1:], "regret": (progress[:, :1] - progress[:, 1:]).clip(-0.5, 2)}
        if "gaps" in wanted:
            labels["gaps"] = planner.gaps(poses, paths)
        return {name: labels[name].astype(np.float16) for name in wanted}

    @contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._report.seconds[part] = self._report.seconds.get(part, 0.0) + time.perf_counter() - start
