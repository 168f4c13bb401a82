"""The update step, on one device or as one rank of a group."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import torch

from navol.arrays import Rows
from navol.errors import require
from navol.learner.group import Group
from navol.policy.checkpoint import Checkpoint
from navol.policy.model import Tensors
from navol.replay.rows import STAMPS, from_arrow

_WARM_UP = 100
"""Updates over which the learning rate rises."""
_FINAL_RATE = 0.02
"""Share of the learning rate that is left at the end of the run."""


@dataclass(frozen=True)
class LearnerSettings:
    batch_size: int = 256
    """Rows in an update, on each rank."""
    learning_rate: float = 1.5e-3
    """AdamW's peak rate. It falls along a cosine over the run's budget."""
    weight_decay: float = 0.01
    gradient_clip: float = 1.0
    """Greatest norm of the gradient."""
    push_updates: int = 200
    """Weights are published after this many updates..."""
    push_seconds: float = 5.0
    """...or after this many seconds, whichever comes first."""

    def __post_init__(self) -> None:
        require(1 <= self.batch_size <= 65536, f"learner.batch_size must be from 1 to 65536, not {self.batch_size}")
        require(0 <= self.weight_decay < math.inf, f"learner.weight_decay must be 0 or more, not {self.weight_decay}")
        for name in ("learning_rate", "gradient_clip", "push_updates", "push_seconds"):
            require(0 < getattr(self, name) < math.inf, f"learner.{name} must be above 0, not {getattr(self, name)}")

    @property
    def block(self) -> int:
        """Rows that a rank asks of replay at once, to spread the price of the call. Pushes fall between blocks."""
        return self.batch_size * max(batches for batches in range(1, 11) if self.push_updates % batches == 0)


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
    samples: int
    losses: dict[str, float]


class Learner:
    def __init__(self, settings: LearnerSettings, state: LearnerState, seed: int, group: Group | None = None) -> None:
        self._settings, self._description, self._updates = settings, state.policy.description, state.updates
        self._group = group or Group()
        torch.manual_seed(int(np.random.default_rng([seed, self._group.rank, state.updates]).integers(2**62)))
        self._model = state.policy.model().to(self._group.device).train()
        self._losses_of = self._group.replicate(self._model)
        parameters = list(self._model.parameters())
        self._optimiser = torch.optim.AdamW(
            parameters, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )
        moments: dict[int, Tensors] = defaultdict(dict)
        for key, array in state.optimiser.items():
            index, name = key.split(".")
            moments[int(index)][name] = torch.tensor(array)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._loss_sums: dict[str, torch.Tensor] = {}
        self._pushed_at, self._push_time = self._updates, time.monotonic()
        self._waiting: pa.RecordBatch | None = None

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
        """Close the round, and hand over the state."""
        updates = self._updates - self._pushed_at
        self._pushed_at, self._push_time = self._updates, time.monotonic()
        losses, self._loss_sums = {name: float(total) / updates for name, total in self._loss_sums.items()}, {}
        moments = self._optimiser.state_dict()["state"]
        optimiser = {f"{i}.{name}": t.cpu().numpy().copy() for i, state in moments.items() for name, t in state.items()}
        state = LearnerState(Checkpoint(self._description, self._model.weights()), optimiser, self._updates)
        return Round(state, updates * self._settings.batch_size * self._group.size, losses)

    def _update(self, batch: Tensors, progress: float) -> None:
        self._updates += 1
        decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * min(progress, 1))) / 2
        self._optimiser.param_groups[0]["lr"] = self._settings.learning_rate * decay * min(self._updates / _WARM_UP, 1)
        with self._group.precision():
            losses = self._losses_of(batch)
        self._optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(
            self._optimiser.param_groups[0]["params"], self._settings.gradient_clip, foreach=True
        )
        self._optimiser.step()
        for name, loss in losses.items():
            self._loss_sums[name] = self._loss_sums.get(name, 0) + loss.detach()
