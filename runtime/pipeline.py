"""A model at the wheel: the one batched path from observations to waypoints."""

import numpy as np
import torch

from navol.arrays import Floats, Rows
from navol.frames import to_robot, to_world
from navol.policy.model import Model
from navol.types import Observation, Plan


class PolicyDriver:
    """Drives `count` robots by the candidate that the critic likes and that keeps to the previous plan.

    When `collecting` rows for training, a model may spend less on each choice. A `stop_threshold` is that of NavDP's
    protocol: see `Model.cautious`.
    """

    def __init__(
        self, model: Model, count: int, seed: int, collecting: bool = False, stop_threshold: float | None = None
    ) -> None:
        model.prepare_to_drive(collecting)
        self.model, self._stop_threshold = model, stop_threshold
        self.features: Rows = {}
        """What the network read at the last step."""
        self._memory = model.new_memory(count)
        self._generator = torch.Generator().manual_seed(seed)
        self._previous: Floats = np.zeros((count, model.horizon.count, 2))

    @torch.inference_mode()
    def plan(self, observation: Observation) -> Plan:
        self.model.check_goal_kind(observation.goal_kind)
        self.features = self._memory.update(self.model.fit(observation))
        candidates, scores = self._propose(observation)
        departure = np.linalg.norm(candidates - to_robot(observation.pose, self._previous)[:, None], axis=3).mean(2)
        scores = scores - self.model.persistence * departure * ~observation.first[:, None]
        plan = Plan.best_of(candidates, scores, self.model.commands)
        if self._stop_threshold is not None:
            plan = self.model.cautious(plan, observation.goal_kind, self._stop_threshold)
        self._previous = to_world(observation.pose, plan.waypoints)
        return plan

    def _propose(self, observation: Observation) -> tuple[Floats, Floats]:
        """On a CPU the idle are left out. On a GPU a change of shape would cost more than they do."""
        model, device = self.model, self.model.device
        noise = model.noise(len(observation.first), self._generator).to(device)
        if device.type != "cpu" or observation.active.all():
            paths, scores = model.propose(model.tensors(self.features), noise)
            return paths.cpu().numpy(), scores.cpu().numpy()
        slots = np.flatnonzero(observation.active)
        paths, scores = model.propose(model.tensors({n: c[slots] for n, c in self.features.items()}), noise[slots])
        nearest = slots.searchsorted(np.arange(len(noise))).clip(max=len(slots) - 1)  # The idle get another's answer.
        return paths.numpy()[nearest], scores.numpy()[nearest]

    @torch.inference_mode()
    def estimate_remaining(self) -> Floats | None:
        """Metres (N,) that the model believed were left at the last step, if it has such a belief."""
        estimates = self.model.estimate_remaining(self.model.tensors(self.features))
        return None if estimates is None else estimates.float().cpu().numpy()
