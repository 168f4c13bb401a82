"""Learning by sb3-contrib's recurrent PPO, for a network whose parts have the names of that library's policy."""

from dataclasses import replace
from typing import Any

from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from navol.learner.learner import LearnerSettings, LearnerState, Round, load_moments, moments_of
from navol.policy.checkpoint import Checkpoint

_ENTROPY_WEIGHT = 0.01
_LOSSES = ("policy_gradient_loss", "value_loss", "entropy_loss")


class PpoLearner:
    def __init__(
        self,
        settings: LearnerSettings,
        state: LearnerState,
        environment: VecEnv,
        steps: int,
        epochs: int,
        seed: int,
        device: str,
    ) -> None:
        """Each round collects `steps` steps of every robot in the environment, and learns from them `epochs` times."""
        self._settings, self._state = settings, state
        self._rows, self._progress = steps * environment.num_envs, 0.0
        model: Any = state.policy.model()
        self._agent = RecurrentPPO(
            _Policy,
            environment,
            learning_rate=lambda _: settings.rate(self._progress),
            n_steps=steps,
            batch_size=settings.batch_size,
            n_epochs=epochs,
            ent_coef=_ENTROPY_WEIGHT,
            max_grad_norm=settings.gradient_clip,
            policy_kwargs={
                "features_extractor_class": lambda _: model.features_extractor,
                "lstm_hidden_size": model.lstm_actor.hidden_size,
                "n_lstm_layers": model.lstm_actor.num_layers,
                "net_arch": [],
            },
            seed=seed,
            device=device,
        )
        self._agent.set_logger(Logger(None, []))
        # Its own initialisation has overwritten the shared encoder. It lists that under three names.
        self._agent.policy.load_state_dict(state.policy.model().state_dict(), strict=False)
        load_moments(self._agent.policy.optimizer, state.optimiser)

    def train(self, progress: float) -> Round:
        """Collect one rollout and learn from it. `progress` is the share of the run's budget that is spent."""
        agent, policy, self._progress = self._agent, self._state.policy, progress
        agent.learn(self._rows, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        trained = agent.policy.state_dict()
        weights = {name: trained[name].cpu().numpy().copy() for name in policy.weights}
        self._state = LearnerState(
            Checkpoint(replace(policy.description, version=policy.description.version + 1), weights),
            moments_of(agent.policy.optimizer),
            self._state.updates + self._settings.push_updates,
        )
        losses = {name.removesuffix("_loss"): float(agent.logger.name_to_value[f"train/{name}"]) for name in _LOSSES}
        return Round(self._state, self._rows * agent.n_epochs, losses)


class _Policy(RecurrentActorCriticPolicy):
    @staticmethod
    def _process_sequence(features: Tensor, states: Any, starts: Tensor, lstm: nn.LSTM) -> tuple[Tensor, Any]:
        """Run the LSTM over whole sequences in one call, as the buffer cuts them wherever an episode starts."""
        count = states[0].shape[1]
        kept = 1 - starts.reshape(count, -1)[None, :, :1]
        outputs, states = lstm(
            features.reshape(count, -1, lstm.input_size).swapaxes(0, 1), tuple(kept * s for s in states)
        )
        return outputs.swapaxes(0, 1).flatten(0, 1), states
