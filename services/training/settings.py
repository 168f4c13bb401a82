"""Everything that can be set for a training run."""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import tyro

from navol.actors.backend import SIMULATORS, Backend
from navol.actors.teachers import Teaching
from navol.actors.training_rollout import RolloutSettings
from navol.errors import require
from navol.learner.learner import LearnerSettings
from navol.plugins import check_name, is_plugin
from navol.replay.buffer import ReplaySettings
from navol.scenes.readers.source import Reading
from navol.services.options import Device, Flat
from navol.services.rpc.access import Listener
from navol.services.training.schedules import NEVER, Alternating, Schedule, Streaming
from navol.sim.isaac.settings import IsaacSettings


@dataclass(frozen=True)
class ValidationSettings:
    seconds: float = 120.0
    """Time between validations of the newest policy, in --scenes or unseen buildings. One more ends the run."""
    episodes: int = 64
    """Episodes in each. 0 turns validation off."""

    def __post_init__(self) -> None:
        require(self.seconds > 0, f"validation.seconds must be above 0, not {self.seconds}")
        require(0 <= self.episodes <= 10_000, f"validation.episodes must be from 0 to 10,000, not {self.episodes}")


@dataclass(frozen=True)
class TrainSettings:
    scenes: tuple[Path, ...] = ()
    """Scene files or folders to train in. Without any, buildings are generated."""
    robot: str | None = None
    """A preset or a YAML file. By default that of --init, or `standard`."""
    simulator: str = "embedded"
    """What renders and moves the robots: `embedded`, `isaac`, or package.module:Class."""
    simulator_set: tuple[str, ...] = ()
    """Settings of a simulator that declares any, as NAME=VALUE."""
    model: str | None = None
    """`compact`, `navdp`, `naver` or package.module:Class; by default that of --init. Each brings its own defaults."""
    model_settings: Annotated[dict[str, Any], tyro.conf.Suppress] = field(default_factory=dict)
    teaching: Annotated[Teaching, Flat] = Teaching()
    reinforcement: Annotated[bool, tyro.conf.Suppress] = False
    """Whether it learns by PPO from a reward, as `naver` does, and not from labels."""
    init: Path | None = None
    """A checkpoint, a file of NavDP or NavOL, or a run folder, whose weights to start from."""
    minutes: float | None = None
    """Training time of the whole run, resumed parts included. 10 if --steps is not given either."""
    steps: int | None = None
    """Labelled steps in the whole run."""
    epochs: int | None = None
    """Alternate as the paper does: each actor collects one chunk, and the learner goes through those so many times."""
    seed: int = 0
    """With --in-process and --steps alone, the same seed gives the same weights."""
    actors: int | None = None
    """Rollout actors. By default one for each spare GPU or CPU: on one machine, at most four CPUs for each learner."""
    learners: int = 1
    """Ranks of the learner, each on a device of its own."""
    device: Device = "auto"
    """`auto` takes GPUs if there are any at the start; `cuda` waits for a cluster's to join."""
    actor_gpus: float | None = None
    """Share of a GPU for each actor. By default they share what the learner leaves for Isaac or `navdp`, else none."""
    policy_needs_gpu: Annotated[bool, tyro.conf.Suppress] = False
    """Whether the actors are given GPUs even if the simulator uses none."""
    learner_gpus: float | None = None
    """Share of a GPU for each rank. By default a whole one, or 0.6 if that would leave the actors nothing."""
    address: str | None = None
    """The Ray cluster to join, such as `auto`. By default a private Ray is started on this machine."""
    in_process: bool = False
    """Take turns at collecting and learning in this one process, without Ray."""
    metrics_port: int = 0
    """Loopback port for Prometheus. 0 takes a free one."""
    stall_seconds: float = 20.0
    """An actor is replaced when it has been silent for this long, and for five times as long as its last call took."""
    node_wait_seconds: float = 180.0
    """How long to wait for a cluster's nodes to join."""
    keep_versions: int = 10
    """How many of the newest checkpoints are kept, beside the best."""
    reading: Annotated[Reading, Flat] = Reading()
    grpc: Annotated[Listener, Flat] = Listener()
    isaac: IsaacSettings = IsaacSettings()
    rollout: RolloutSettings = RolloutSettings()
    replay: ReplaySettings = ReplaySettings()
    learner: LearnerSettings = LearnerSettings()
    validation: ValidationSettings = ValidationSettings()

    def __post_init__(self) -> None:
        check_name(self.simulator, "simulator", SIMULATORS)
        counts = ("steps", "epochs", "actors", "learners", "keep_versions")
        for name in ("minutes", "stall_seconds", "node_wait_seconds", *counts):
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, f"{name} must be above 0, not {value}")
        actor, rank = self.actor_gpus, self.learner_gpus
        require(actor is None or actor == 0 or 0.01 <= actor <= 1, f"actor_gpus must be 0, or 0.01 to 1, not {actor}")
        require(rank is None or 0.05 <= rank <= 1, f"learner_gpus must be from 0.05 to 1, not {rank}")
        require(
            rank is None or rank > 0.5 or self.learners == 1,
            f"with several ranks learner_gpus must be over 0.5, not {rank}: two of them cannot use one GPU",
        )
        require(0 <= self.seed < 2**63, f"seed must be 0 or more, and under 2^63, not {self.seed}")
        require(self.address not in ("", "local"), "address must name a cluster: leave it out to run on this machine")
        require(0 <= self.metrics_port <= 65535, f"metrics_port must be from 0 to 65535, not {self.metrics_port}")
        require(
            not self.in_process or (self.learners == 1 and self.actors in (None, 1) and self.address is None),
            "--in-process has one actor and one learner, and joins no cluster",
        )

    @property
    def plugins(self) -> dict[str, str]:
        """By option, the classes of the user's own that it names."""
        names = {"model": self.model, "simulator": self.simulator} | asdict(self.teaching)
        return {option: name for option, name in names.items() if name and is_plugin(name)}

    @property
    def schedule(self) -> Schedule:
        if self.epochs:
            require(self.actors or self.in_process, "--epochs needs --actors, whose number sets the size of a rollout")
            rows = self.rollout.environments * self.rollout.chunk_steps
            return Alternating(self.learner, self.learners, self.epochs, self.actors or 1, rows)
        repeatable = self.in_process and self.steps and not self.minutes  # Nothing may then depend on the clock.
        return Streaming(replace(self.learner, push_seconds=NEVER) if repeatable else self.learner, self.replay)

    def learns_on(self, gpus: float) -> bool:
        """Whether the learner runs on GPUs, given how many there are."""
        wanted = self.device == "cuda" or (self.device == "auto" and gpus > 0)
        require(
            not wanted or self.learners <= gpus,
            f"the learner needs a GPU for each of its {self.learners} ranks, and there are {gpus:g}: "
            "lower --learners, or give --device cpu",
        )
        return wanted

    def acts_on(self, gpus: float) -> bool:
        """Whether the actors run on GPUs, given how many there are."""
        if self.actor_gpus is None:
            wanted = self.backend(gpu=False).traits.uses_gpu or self.policy_needs_gpu
            return wanted and self.device != "cpu" and gpus > 0
        wanted = self.actor_gpus > 0 and self.device != "cpu"
        require(gpus or not wanted, "--actor-gpus asks for GPUs, and there are none: give --device cpu to do without")
        return wanted

    def backend(self, gpu: bool) -> Backend:
        return Backend(self.simulator, gpu=gpu).configured(self.simulator_set, self.isaac)

    def progress(self, seconds: float, steps: int) -> float:
        """The share of the budget that is spent: 1 or more when the run is over."""
        minutes = self.minutes or (math.inf if self.steps else 10.0)
        return max(seconds / (60 * minutes), steps / (self.steps or math.inf))
