"""The update step, on one device or as one rank of a group."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import torch

from navol.arrays import Rows
from navol.errors import require
from navol.learner.group import Group
from navol.learner.muon import Muon
from navol.policy.checkpoint import Checkpoint
from navol.policy.network import Tensors
from navol.replay.epochs import EpochPosition
from navol.replay.rows import STAMPS, from_arrow

_MUON = "muon_"


@dataclass(frozen=True)
class LearnerSettings:
    batch_size: int = 256
    """Rows in an update, on each rank."""
    learning_rate: float = 1.5e-3
    """AdamW's peak rate. It falls along a cosine over the run's budget."""
    muon_rate: float = 0.025
    """The same for Muon, which trains the hidden layers of a perception network, and of a policy with a local map."""
    warm_up: int = 100
    """Updates over which the rate rises at the start."""
    final_rate: float = 0.02
    """Share of the rate that is left at the end of the run. With 1 it is constant."""
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.01
    gradient_clip: float = 1.0
    """Greatest norm of the gradient."""
    mixed_precision: bool = True
    """Whether a GPU learns in bfloat16. A CPU that has it then does so too, for the perception network."""
    batches_at_once: int = 10
    """The most batches in a block, which a rank takes from replay as one."""
    push_updates: int = 200
    """Weights are published after this many updates..."""
    push_seconds: float = 5.0
    """...or after this many seconds, whichever comes first."""

    def __post_init__(self) -> None:
        require(1 <= self.batch_size <= 65536, f"learner.batch_size must be from 1 to 65536, not {self.batch_size}")
        require(0 <= self.final_rate <= 1, f"learner.final_rate must be from 0 to 1, not {self.final_rate}")
        require(all(0 <= b < 1 for b in self.betas), f"learner.betas must be 0 or more and under 1, not {self.betas}")
        require(1 <= self.batches_at_once <= 100, "learner.batches_at_once must be from 1 to 100")
        for name in ("warm_up", "weight_decay"):
            require(0 <= getattr(self, name) < math.inf, f"learner.{name} must be 0 or more, not {getattr(self, name)}")
        for name in ("learning_rate", "muon_rate", "gradient_clip", "push_updates", "push_seconds"):
            require(0 < getattr(self, name) < math.inf, f"learner.{name} must be above 0, not {getattr(self, name)}")

    def rate(self, progress: float) -> float:
        """The learning rate, before warm-up, when the share `progress` of the run's budget is spent."""
        fall = (1 - math.cos(math.pi * min(progress, 1))) / 2
        return self.learning_rate * (1 - fall * (1 - self.final_rate))

    @property
    def block(self) -> int:
        """Rows that a rank takes from replay, and moves to its device, at once. Pushes fall between blocks."""
        return self.batch_size * max(n for n in range(1, self.batches_at_once + 1) if self.push_updates % n == 0)


@dataclass(frozen=True)
class LearnerState:
    """All that the learner needs in order to go on."""

    policy: Checkpoint
    optimiser: Rows = field(default_factory=dict)
    updates: int = 0


@dataclass(frozen=True)
class Round:
    """What happened between two pushes."""

    state: LearnerState
    """The state after the round. Its policy holds only the trained weights."""
    samples: int
    losses: dict[str, float]


class Learner:
    def __init__(self, settings: LearnerSettings, state: LearnerState, seed: int, group: Group | None = None) -> None:
        self._settings, self._description, self._updates = settings, state.policy.description, state.updates
        self._group = group or Group()
        torch.manual_seed(int(np.random.default_rng([seed, self._group.rank, state.updates]).integers(2**62)))
        self._model = state.policy.model().to(self._group.device).train()
        self._model.prepare_to_learn(settings.mixed_precision)
        self._losses_of = self._group.replicate(self._model)
        self._parameters = [parameter for parameter in self._model.parameters() if parameter.requires_grad]
        matrices = self._model.muon_weights()
        others = [parameter for parameter in self._parameters if parameter not in set(matrices)]
        adam = torch.optim.AdamW(others, betas=settings.betas, weight_decay=settings.weight_decay, fused=True)
        self._optimisers: dict[str, torch.optim.Optimizer] = {"": adam} | ({_MUON: Muon(matrices)} if matrices else {})
        """By the prefix of the names of their moments."""
        for prefix, optimiser in self._optimisers.items():
            load_moments(optimiser, state.optimiser, prefix)
        self._loss_sums: dict[str, torch.Tensor] = {}
        self._pushed_at, self._push_time = self._updates, time.monotonic()
        self._waiting: pa.RecordBatch | None = None

    def place(self, ahead: int = 0) -> EpochPosition:
        """The position in the epochs of this rank's next block, or of the block that many `ahead` of it."""
        settings, group = self._settings, self._group
        learnt = (self._updates - self._pushed_at) * settings.batch_size * group.size
        return EpochPosition(self._description.version, learnt + (ahead * group.size + group.rank) * settings.block)

    def train(
        self, fetch: Callable[[], pa.RecordBatch | None], progress: float, seconds: float = math.inf, last: bool = False
    ) -> Round | None:
        """Learn from blocks until a push is due, `fetch` has none, or `seconds` have passed. All ranks stop together.

        Returns the round if a push is due. In the `last` call of a run one is, if anything was learnt since the last.
        """
        settings, deadline = self._settings, time.monotonic() + seconds
        while True:
            if self._waiting is None:
                self._waiting = fetch()
            now = time.monotonic()
            late = now - self._push_time >= settings.push_seconds
            fed, in_time, late = self._group.agree(self._waiting is not None, now < deadline, late)
            if fed:
                self.learn(self._waiting, progress)
                self._waiting = None
            updates, ending = self._updates - self._pushed_at, not (fed and in_time)
            if updates and (ending if last else late or updates >= settings.push_updates):
                return self.push()
            if ending:
                return None

    def learn(self, block: pa.RecordBatch, progress: float) -> None:
        """One update for each batch in a block. `progress` is the share of the run's budget that is spent."""
        columns = self._model.tensors({name: c for name, c in from_arrow(block).items() if name not in STAMPS})
        size = self._settings.batch_size
        for start in range(0, len(block), size):
            self._update({name: column[start : start + size] for name, column in columns.items()}, progress)

    def push(self) -> Round:
        """Close the round, and hand over the state as the next version."""
        self._description = replace(self._description, version=self._description.version + 1)
        updates = self._updates - self._pushed_at
        self._pushed_at, self._push_time = self._updates, time.monotonic()
        losses, self._loss_sums = {name: float(total) / updates for name, total in self._loss_sums.items()}, {}
        policy = Checkpoint(self._description, self._model.weights(trained_only=True))
        moments = {prefix + n: a for prefix, one in self._optimisers.items() for n, a in moments_of(one).items()}
        state = LearnerState(policy, moments, self._updates)
        return Round(state, updates * self._settings.batch_size * self._group.size, losses)

    def _update(self, batch: Tensors, progress: float) -> None:
        settings, self._updates = self._settings, self._updates + 1
        warm_up = min(self._updates / max(settings.warm_up, 1), 1)
        rate = settings.rate(progress) * warm_up
        with self._group.precision(settings.mixed_precision):
            losses = self._losses_of(batch)
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, settings.gradient_clip, foreach=True)
        for prefix, optimiser in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * (settings.muon_rate / settings.learning_rate if prefix else 1)
            optimiser.step()
            optimiser.zero_grad()
        for name, loss in losses.items():
            self._loss_sums[name] = self._loss_sums.get(name, 0) + loss.detach()


def moments_of(optimiser: torch.optim.Optimizer) -> Rows:
    moments = optimiser.state_dict()["state"]
    return {f"{i}.{name}": t.cpu().numpy().copy() for i, state in moments.items() for name, t in state.items()}


def load_moments(optimiser: torch.optim.Optimizer, arrays: Rows, prefix: str = "") -> None:
    """Take the arrays whose names are `prefix`, a parameter's index, a dot and the moment's name."""
    moments: dict[int, Tensors] = defaultdict(dict)
    for key, array in arrays.items():
        if match := re.fullmatch(rf"{prefix}(\d+)\.(\w+)", key):
            moments[int(match[1])][match[2]] = torch.tensor(array)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
