"""The rollout loop as a Gymnasium environment, with the reward of NAVER's agent."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from navol.actors.backend import Backend
from navol.actors.conditions import EXACT
from navol.actors.rollout import Rollout
from navol.actors.rules import Outcome, Rules
from navol.actors.training_rollout import RolloutSettings, training_rollout
from navol.arrays import Array, Bools, Floats, Rows
from navol.eikonal import cost_at
from navol.errors import require
from navol.grid import Grid
from navol.planner.cost_field import distance_field
from navol.planner.episodes import LENGTHS, drivable_library
from navol.robot.camera import MountRange
from navol.robot.settings import Robot, load_robot
from navol.scenes.library import Library
from navol.scenes.readers.files import find_scenes
from navol.scenes.readers.source import Reading
from navol.types import ALL_DEPTH, Horizon, Observation, Sensors

_EXACT = RolloutSettings(mounts=MountRange((0, 0), (0, 0)), conditions=EXACT)
_FURTHEST = 1e4
"""Metres or radians. It bounds the goal and the pose in the observation space."""
_RESULTS = ("success", "contacts", "steps", "travelled", "geodesic", "touched_person", "drove_into_person")


@dataclass(frozen=True)
class Reward:
    success: float = 2.5
    progress: float = 1.0
    """For each metre by which the geodesic distance to the goal falls."""
    step: float = -0.01
    contact: float = -0.1
    """For each step in which the robot touches something or someone."""


_NAVERS = Reward()


class VectorEnvironment(VectorEnv):
    """`num_envs` robots in one batched simulator.

    An action is the speed (0 to 1) and the turn rate (-1 to 1) as shares of the robot's limits or, if it has
    `command_levels`, the number of a command. Without `scenes` the buildings are generated, and never the benchmark's.
    """

    observation: Observation
    """The last one, as a navol model reads it."""

    def __init__(
        self,
        num_envs: int = 1,
        robot: str | Path | Robot = "standard",
        scenes: Sequence[str | Path] | Library = (),
        simulator: str | Backend = "embedded",
        sensors: Sensors = ALL_DEPTH,
        rollout: RolloutSettings = _EXACT,
        rules: Rules = Rules(),
        reward: Reward = _NAVERS,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        people: float | None = None,
    ) -> None:
        """`people` is their number for each 100 m2, in place of that in the conditions of `rollout`."""
        if people is not None:
            rollout = replace(rollout, conditions=replace(rollout.conditions, people=people))
        mode = AutoresetMode(autoreset_mode)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": mode, "render_modes": []}
        self.robot = robot = load_robot(robot)
        require(not isinstance(scenes, str | Path), f"scenes must be a list, such as [{str(scenes)!r}]")
        if not isinstance(scenes, Library):
            scenes = drivable_library(find_scenes(map(Path, scenes), Reading()), robot.footprint, warnings.warn)
        self._scenes, self._settings = scenes, replace(rollout, environments=num_envs)
        self._backend = Backend(simulator) if isinstance(simulator, str) else simulator
        self._sensors, self._rules, self._reward, self._mode = sensors, rules, reward, mode
        self._rollout: Rollout | None = None
        self._fields: dict[int, Grid] = {}
        self._distances, self._ended = np.zeros(num_envs), np.zeros(num_envs, bool)
        self.single_observation_space = _observation_space(robot, sensors)
        self.single_action_space = (
            spaces.Discrete(len(robot.commands))
            if robot.command_levels
            else spaces.Box(np.array([0, -1], np.float32), np.ones(2, np.float32))
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Rows, dict[str, Any]]:
        """Begin new episodes: for all robots, or for those in the option `reset_mask`."""
        super().reset(seed=seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        if self._rollout is None or seed is not None:
            world = self._settings, self.robot, self._sensors, Horizon(), self._scenes, self._backend, self._rules
            self._rollout = training_rollout(*world, seed or 0, *self.np_random.spawn(1))
            self._begin(np.ones(self.num_envs, bool), drawn=True)
            return self._observe(), {}
        self._begin(mask)
        return self._observe(only=mask), {}

    def step(self, actions: Array) -> tuple[Rows, Floats, Bools, Bools, dict[str, Any]]:
        rollout, reward, idle = self._started, self._reward, self._ended.copy()
        require(self._mode == AutoresetMode.NEXT_STEP or not idle.any(), "an episode has ended: call reset() first")
        outcomes = {slot: end for slot, end in rollout.step(self._commands(actions)).items() if not idle[slot]}
        rewards = (
            reward.step
            + reward.contact * (rollout.touching | rollout.crowd.touching)
            + reward.progress * self._progress()
        )
        terminated, infos = np.zeros(self.num_envs, bool), dict[str, Any]()
        for slot, outcome in outcomes.items():
            terminated[slot], self._ended[slot] = outcome.success, True
            self._add_info(infos, _result(outcome), slot)
        self._begin(idle)
        ended = self._ended.copy()
        results = (rewards + reward.success * terminated) * ~idle, terminated, ended & ~terminated
        observed = self._observe()
        if self._mode == AutoresetMode.SAME_STEP and outcomes:
            finals: dict[str, Any] = {}
            for slot, outcome in outcomes.items():
                last = {name: column[slot] for name, column in observed.items()}
                self._add_info(finals, {"final_obs": last, "final_info": _result(outcome)}, slot)
            observed, infos = self.reset(options={"reset_mask": ended})[0], finals
        return observed, *results, infos

    @property
    def _started(self) -> Rollout:
        if self._rollout is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        return self._rollout

    def _commands(self, actions: Array) -> Floats:
        actions, robot = np.asarray(actions), self.robot
        if robot.command_levels:
            require(actions in self.action_space, f"each action must be a whole number under {len(robot.commands)}")
            return robot.commands[actions]
        require(
            actions.shape == (self.num_envs, 2) and np.isfinite(actions).all(), "each action must be two finite numbers"
        )
        return actions.clip((0, -1), 1) * (robot.max_speed, robot.max_turn_rate)

    def _begin(self, mask: Bools, drawn: bool = False) -> None:
        rollout = self._started
        for slot in np.flatnonzero(mask).tolist():
            if not drawn:
                rollout.begin(slot)
            episode = rollout.episodes[slot]
            self._fields[slot] = distance_field(episode.floor, episode.goal, 2 * LENGTHS[1])
            self._distances[slot], self._ended[slot] = cost_at(self._fields[slot], *episode.start[:2]), False

    def _progress(self) -> Floats:
        """Since the last step. Off its field, as when pressed into a corner, a robot keeps the distance that it had."""
        poses, before = self._started.simulator.poses, self._distances
        now = np.array([cost_at(self._fields[slot], *poses[slot, :2]) for slot in range(self.num_envs)])
        self._distances = np.where(now < math.inf, now, before)
        return before - self._distances

    def _observe(self, only: Bools | None = None) -> Rows:
        """With `only`, the other robots keep the frames that they had."""
        seen = self._started.observe(np.True_ if only is None else only)
        if only is not None:
            for new, old in zip(_frames(seen), _frames(self.observation), strict=True):
                new[~only] = old[~only]
        self.observation = replace(seen, active=np.True_)
        boxes: Any = self.single_observation_space
        columns = {name: getattr(self.observation, name) for name in boxes}
        if "more_depth" in columns:
            columns["more_depth"] = np.stack(columns["more_depth"], axis=1)
        return {name: columns[name].clip(box.low, box.high).astype(box.dtype) for name, box in boxes.items()}


class Environment(gymnasium.Env):
    """One robot. It takes the arguments of `VectorEnvironment`, which is many times faster for each robot."""

    def __init__(self, **arguments: Any) -> None:
        self._batch = VectorEnvironment(1, autoreset_mode=AutoresetMode.DISABLED, **arguments)
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Rows, dict[str, Any]]:
        super().reset(seed=seed)
        return _only(self._batch.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Rows, float, bool, bool, dict[str, Any]]:
        observed, rewards, terminated, truncated, infos = self._batch.step(np.asarray(action)[None])
        info = {name: infos[name][0].item() for name in _RESULTS if name in infos}
        return _only(observed), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info


def _observation_space(robot: Robot, sensors: Sensors) -> spaces.Dict:
    frame, limits = (sensors.height, sensors.width), np.array([robot.max_speed, robot.max_turn_rate], np.float32)
    boxes: dict[str, spaces.Space] = {
        "goal": spaces.Box(-_FURTHEST, _FURTHEST, (2,)),
        "pose": spaces.Box(-_FURTHEST, _FURTHEST, (3,)),
        "velocity": spaces.Box(-2 * limits, 2 * limits),
        "command": spaces.Box(-limits, limits),
    }
    if sensors.depth and robot.has_depth:
        boxes["depth"] = spaces.Box(0, robot.cameras[0].far, frame)
    if sensors.colour and robot.camera:
        boxes["rgb"] = spaces.Box(0, 255, (*(sensors.colour_size or frame[::-1])[::-1], 3), np.uint8)
    if sensors.more_cameras and (cameras := robot.more_cameras):
        boxes["more_depth"] = spaces.Box(0, max(camera.far for camera in cameras), (len(cameras), *frame))
    if sensors.lidar and robot.lidar:
        boxes["ranges"] = spaces.Box(0, robot.lidar.far, (robot.lidar.beams,))
    return spaces.Dict(boxes)


def _frames(seen: Observation) -> list[Array]:
    return [frames for frames in (seen.depth, seen.rgb, seen.ranges, *seen.more_depth) if frames is not None]


def _result(outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(outcome, name) for name in _RESULTS}


def _only(columns: Rows) -> Rows:
    return {name: column[0] for name, column in columns.items()}
