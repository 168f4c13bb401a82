"""The settings of `navol train` for which a model may bring its own defaults.

Each field has the name and the meaning of the setting in `TrainSettings`. None leaves that setting's usual default.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TeachingDefaults:
    labeller: str | None = None


@dataclass(frozen=True)
class RolloutDefaults:
    environments: int | None = None
    chunk_steps: int | None = None
    policy_share: float | None = None


@dataclass(frozen=True)
class ReplayDefaults:
    megabytes: float | None = None
    samples_per_insert: float | None = None


@dataclass(frozen=True)
class LearnerDefaults:
    batch_size: int | None = None
    batches_at_once: int | None = None
    learning_rate: float | None = None
    final_rate: float | None = None
    warm_up: int | None = None
    weight_decay: float | None = None
    gradient_clip: float | None = None
    push_updates: int | None = None
    push_seconds: float | None = None


@dataclass(frozen=True)
class ValidationDefaults:
    seconds: float | None = None
    episodes: int | None = None


@dataclass(frozen=True)
class TrainingDefaults:
    robot: str | None = None
    reinforcement: bool | None = None
    in_process: bool | None = None
    epochs: int | None = None
    policy_needs_gpu: bool | None = None
    stall_seconds: float | None = None
    keep_versions: int | None = None
    teaching: TeachingDefaults | None = None
    rollout: RolloutDefaults | None = None
    replay: ReplayDefaults | None = None
    learner: LearnerDefaults | None = None
    validation: ValidationDefaults | None = None
