"""From outcomes to the benchmark's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from navol.actors.rollout import Outcome

RATES = ("success", "clean_success")
WEIGHTED = ("spl", "sct")
_Z = 1.959964


def episode_scores(outcome: Outcome, top_speed: float) -> dict[str, float]:
    success = float(outcome.success)
    return {
        "success": success,
        "clean_success": success * (outcome.contacts == 0),
        "spl": success * _share(outcome.geodesic, outcome.travelled),
        "sct": success * _share(outcome.geodesic / top_speed, outcome.seconds),
    }


def summarise(outcomes: Sequence[Outcome], top_speed: float) -> dict[str, Any]:
    """Means, and under `intervals` their 95% intervals: Wilson's for the rates and Student's for the rest."""
    scores = [episode_scores(outcome, top_speed) for outcome in outcomes]
    columns = {name: [row[name] for row in scores] for name in RATES + WEIGHTED}
    intervals = {name: wilson_interval(columns[name]) for name in RATES}
    intervals |= {name: [min(max(end, 0.0), 1.0) for end in mean_interval(columns[name])] for name in WEIGHTED}
    return {
        "episodes": len(outcomes),
        **{name: float(np.mean(column)) for name, column in columns.items()},
        "mean_geodesic": float(np.mean([outcome.geodesic for outcome in outcomes])),
        "mean_steps": float(np.mean([outcome.steps for outcome in outcomes])),
        "intervals": intervals,
    }


def wilson_interval(trials: Sequence[float]) -> list[float]:
    count, rate = len(trials), float(np.mean(trials))
    middle = (rate + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * (rate * (1 - rate) / count + _Z**2 / (4 * count**2)) ** 0.5 / (1 + _Z**2 / count)
    return [max(middle - half, 0.0), min(middle + half, 1.0)]


def mean_interval(values: Sequence[float]) -> list[float]:
    if len(values) < 2:
        return [-np.inf, np.inf]
    half = stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / len(values) ** 0.5
    return [float(np.mean(values) - half), float(np.mean(values) + half)]


def _share(best: float, actual: float) -> float:
    return best / actual if actual > best else 1.0
