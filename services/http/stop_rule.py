"""NavDP's stop rule: what its server does to a plan before it answers. Here it holds for each robot apart."""

from dataclasses import replace

import numpy as np

from navol.types import Plan

_SHORTEST_WITH_GOAL, _SHORTEST_WITHOUT = 0.5, 1.0
"""Metres to a candidate's end."""
_DAWDLING_PENALTY = 10.0


def apply_stop_rule(plan: Plan, has_goal: bool, stop_threshold: float) -> Plan:
    """Stand still rather than creep, wander far, and turn on the spot if no candidate scores `stop_threshold`."""
    candidates, scores = plan.candidates, plan.scores
    reach = np.linalg.norm(candidates[:, :, -1], axis=2)
    if has_goal:
        candidates = candidates * (reach >= _SHORTEST_WITH_GOAL)[..., None, None]
    else:
        scores = scores - _DAWDLING_PENALTY * (reach < _SHORTEST_WITHOUT)
    leanings = np.take_along_axis(candidates[..., 1].mean(2), np.argsort(-scores, axis=1)[:, :2], axis=1).mean(1)
    aside = np.stack([np.zeros_like(leanings), np.copysign(1, leanings)], axis=1)[:, None]
    trapped = scores.max(1) < stop_threshold
    waypoints = np.where(trapped[:, None, None], aside, Plan.best_of(candidates, scores).waypoints)
    return replace(plan, waypoints=waypoints, candidates=candidates, scores=scores)
