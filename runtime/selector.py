"""Choosing the path to follow among a network's candidates. All ranking is here; the model only gives the weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from navol.arrays import Bools, Floats, Rows
from navol.frames import to_robot, to_world
from navol.policy.preprocessing import Preprocessing
from navol.types import Plan

_ROUTE_INPUTS = {"route", "frustration", "odometry"}
_SCRAPING_WEIGHT = 20.0


class Selector:
    """For `count` robots. It remembers each one's previous plan."""

    def __init__(self, model: Preprocessing, count: int) -> None:
        self._model = model
        self._previous: Floats = np.zeros((count, model.horizon.count, 2))

    def choose(
        self,
        candidates: Floats,
        critic: Floats,
        inputs: Rows,
        poses: Floats,
        first: Bools,
        slacks: Floats | None = None,
    ) -> Plan:
        """The best of each robot's `candidates` (N, K, H, 2). The `first` step of an episode has no previous plan.

        Where `slacks` (N, K) are below zero, the body would come that many metres too near to an obstacle.
        """
        departure = _mean_distance(candidates, to_robot(poses, self._previous))
        wide = {name: inputs[name].astype(np.float32) for name in inputs.keys() & _ROUTE_INPUTS}
        scores = score_candidates(self._model, candidates, critic, wide)
        scores = scores - self._model.persistence * np.where(first[:, None], 0, departure)
        if slacks is not None:
            scores = scores + _SCRAPING_WEIGHT * slacks.clip(max=0)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        plan = Plan.best_of(candidates, scores, self._model.commands)
        self._previous = to_world(poses, plan.waypoints)
        return plan


def score_candidates(model: Preprocessing, candidates: Any, critic: Any, inputs: Mapping[str, Any]) -> Any:
    """The part of the scores (N, K) that does not depend on earlier steps. It takes NumPy arrays or torch tensors.

    The longer a robot makes no progress, the more it is held to its route, which does explore dead ends.
    """
    scores = critic if critic.ndim == 2 else sum(w * critic[..., k] for k, w in enumerate(model.critic_weights))
    if model.route_weight + model.frustration_weight and "route" in inputs:
        frustration = inputs["frustration"][:, None] if "frustration" in inputs else 0
        weight = (model.route_weight + model.frustration_weight * frustration) * inputs.get("odometry", 1)
        return scores - weight * _mean_distance(candidates, inputs["route"][:, : model.horizon.count])
    return scores


def _mean_distance(candidates: Any, paths: Any) -> Any:
    """Metres (N, K) from each candidate's waypoints to those of its robot's path (N, H, 2)."""
    squares = (candidates - paths[:, None]) ** 2
    return ((squares[..., 0] + squares[..., 1]) ** 0.5).sum(2) / candidates.shape[2]
