"""The Gymnasium environment as Stable-Baselines3 wants it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from navol.actors.environment import VectorEnvironment
from navol.actors.report import ChunkReport
from navol.arrays import Array, Floats
from navol.policy.preprocessing import Preprocessing


class PpoEnvironment(VecEnv):
    """Its observations are the column `inputs` of a model's memory. It counts steps and episodes in `report`."""

    def __init__(self, environment: VectorEnvironment, model: Preprocessing, seed: int) -> None:
        self._environment, self._memory = environment, model.new_memory(environment.num_envs)
        self.report = ChunkReport(0)
        environment.reset(seed=seed)
        inputs = spaces.Box(-np.inf, np.inf, self._inputs().shape[1:])
        super().__init__(environment.num_envs, inputs, environment.single_action_space)

    def reset(self) -> Floats:
        """Stable-Baselines3 calls it once, before the first step. The episodes have begun by then."""
        return self._inputs()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Floats, Floats, Array, list[dict[str, Any]]]:
        _, rewards, terminated, truncated, results = self._environment.step(self._actions)
        inputs, ended = self._inputs(), terminated | truncated
        infos = [
            {"terminal_observation": row, "TimeLimit.truncated": cut}
            for row, cut in zip(inputs, truncated, strict=True)
        ]
        self.report.steps += self.num_envs
        if ended.any():
            for slot in np.flatnonzero(ended):
                self.report.count(int(results["steps"][slot]))
                self.report.results.append((bool(terminated[slot]), bool(results["contacts"][slot])))
            self._environment.reset(options={"reset_mask": ended})
            inputs = self._inputs()
        return inputs, rewards.astype(np.float32), ended, infos

    def _inputs(self) -> Floats:
        return self._memory.update(self._environment.observation)["inputs"]

    def close(self) -> None:
        self._environment.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._environment, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._environment, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        return [getattr(self._environment, method_name)(*arguments, **options)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
