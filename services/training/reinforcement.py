"""Training `naver` by sb3-contrib's recurrent PPO, in one process, with the books of any other run."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from navol.actors.environment import VectorEnvironment
from navol.actors.report import ChunkReport
from navol.actors.training_rollout import TRAINING_RULES
from navol.arrays import Array, Floats
from navol.errors import NavolError
from navol.learner.learner import LearnerState, Round, load_moments, moments_of
from navol.policy.checkpoint import Checkpoint
from navol.policy.naver import INPUTS, LAYERS, Encoder, Naver
from navol.services.training.in_process import validate_if_due
from navol.services.training.run import Run
from navol.text import say

_ENTROPY_WEIGHT = 0.01
_LOSSES = ("policy_gradient_loss", "value_loss", "entropy_loss")


def train_by_reinforcement(run: Run) -> None:
    settings, learning, model = run.settings, run.settings.learner, run.policy.model()
    if not (isinstance(model, Naver) and settings.epochs):
        raise NavolError(f"only the model naver learns by reinforcement, and this is {model.name}")
    torch.set_num_threads(1)
    gpus = torch.cuda.device_count()
    backend, device = settings.backend(settings.acts_on(gpus)), "cuda" if settings.learns_on(gpus) else "cpu"
    say(f"Roles: PPO ({device}), taking turns with the simulator in this process")
    robots = _Robots(
        VectorEnvironment(
            settings.rollout.environments,
            model.robot,
            run.scenes,
            backend,
            model.sensors,
            settings.rollout,
            TRAINING_RULES,
            autoreset_mode="Disabled",
        ),
        model,
    )
    width = model.settings.width
    agent = RecurrentPPO(
        _Policy,
        robots,
        learning_rate=lambda _: learning.rate(run.progress),
        n_steps=settings.rollout.chunk_steps,
        batch_size=learning.batch_size,
        n_epochs=settings.epochs,
        ent_coef=_ENTROPY_WEIGHT,
        max_grad_norm=learning.gradient_clip,
        policy_kwargs={
            "features_extractor_class": lambda _: Encoder(width),
            "lstm_hidden_size": width,
            "n_lstm_layers": LAYERS,
            "net_arch": [],
        },
        seed=int(np.random.default_rng([settings.seed, run.new_number()]).integers(2**31)),
        device=device,
    )
    agent.set_logger(Logger(None, []))
    agent.policy.load_state_dict(model.state_dict(), strict=False)  # It lists the encoder under three names.
    load_moments(agent.policy.optimizer, run.state.optimiser)

    validate_if_due(run, backend, last=False)
    run.actors, rows = 1, settings.rollout.environments * settings.rollout.chunk_steps
    while not run.ending:
        description, began = run.policy.description, time.perf_counter()
        robots.report = ChunkReport(description.version)
        agent.learn(rows, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        robots.report.seconds["ppo"] = time.perf_counter() - began
        run.record_chunk(0, robots.report, 0)
        trained = agent.policy.state_dict()
        weights = {name: trained[name].cpu().numpy().copy() for name in run.policy.weights}
        state = LearnerState(
            Checkpoint(replace(description, version=description.version + 1), weights),
            moments_of(agent.policy.optimizer),
            run.state.updates + settings.schedule.push_updates,
        )
        losses = {name.removesuffix("_loss"): float(agent.logger.name_to_value[f"train/{name}"]) for name in _LOSSES}
        run.publish(Round(state, rows * settings.epochs, losses))
        validate_if_due(run, backend, last=False)
        run.tick()
    validate_if_due(run, backend, last=True)


class _Policy(RecurrentActorCriticPolicy):
    @staticmethod
    def _process_sequence(features: Tensor, states: Any, starts: Tensor, lstm: nn.LSTM) -> tuple[Tensor, Any]:
        """In one call and not one for each step, since the buffer cuts its sequences wherever an episode starts."""
        count = states[0].shape[1]
        kept = 1 - starts.reshape(count, -1)[None, :, :1]
        outputs, states = lstm(
            features.reshape(count, -1, lstm.input_size).swapaxes(0, 1), tuple(kept * s for s in states)
        )
        return outputs.swapaxes(0, 1).flatten(0, 1), states


class _Robots(VecEnv):
    """The environment as Stable-Baselines3 wants it, giving the agent's inputs and counting the episodes."""

    def __init__(self, environment: VectorEnvironment, model: Naver) -> None:
        self._environment, self._model, self.report = environment, model, ChunkReport(0)
        super().__init__(environment.num_envs, spaces.Box(-np.inf, np.inf, (INPUTS,)), environment.single_action_space)

    def reset(self) -> Floats:
        self._environment.reset(seed=self._seeds[0])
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
        return self._model.inputs(self._environment.observation)

    def close(self) -> None:
        self._environment.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._environment, attr_name)] * self.num_envs

    def _not_apart(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("the robots are one batch, and not environments of their own")

    set_attr = env_method = env_is_wrapped = _not_apart
