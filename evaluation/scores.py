"""Computes the benchmark's metrics, with confidence intervals, from the outcomes of episodes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, stdtrit

from navol.actors.rules import Outcome

RATES = ("success", "clean_success")
WEIGHTED = ("spl", "sct")
_TOUCHES = ("touched_person", "drove_into_person")
_Z = 1.959964


def episode_scores(outcome: Outcome, top_speed: float, straight: bool = False) -> dict[str, float]:
    """Return one episode's success, clean success (no contact), SPL and SCT. `top_speed` is in m/s.

    With `straight`, the best route is taken to be the straight line and not the geodesic.
    """
    success, best = float(outcome.success), outcome.straight if straight else outcome.geodesic
    return {
        "success": success,
        "clean_success": success * (outcome.contacts == 0 and not outcome.touched_person),
        "spl": success * _efficiency(best, outcome.travelled),
        "sct": success * _efficiency(best / top_speed, outcome.seconds),
    }


def summarise(outcomes: Sequence[Outcome], top_speed: float, straight: bool = False) -> dict[str, Any]:
    """Return the mean metrics, with their 95% intervals under `intervals`. A value that is undefined is None."""
    scores = [episode_scores(outcome, top_speed, straight) for outcome in outcomes]
    columns = {name: [row[name] for row in scores] for name in RATES + WEIGHTED}
    columns["mean_seconds"] = [outcome.seconds for outcome in outcomes]
    columns["mean_least_gap"] = [outcome.least_gap for outcome in outcomes]
    columns["mean_seconds_near_person"] = [outcome.seconds_near_person for outcome in outcomes]
    columns["mean_least_person_gap"] = [o.least_person_gap for o in outcomes if o.least_person_gap < math.inf]
    columns |= {name: [getattr(outcome, name) for outcome in outcomes] for name in _TOUCHES}
    intervals: dict[str, Any] = {name: wilson_interval(columns[name]) for name in RATES + _TOUCHES}
    means: dict[str, Any] = {name: float(np.mean(column)) if column else None for name, column in columns.items()}
    intervals |= {name: bounded_interval(means[name], half_width(columns[name]), len(outcomes)) for name in WEIGHTED}
    for name in ("mean_seconds", "mean_least_gap", "mean_least_person_gap", "mean_seconds_near_person"):
        half = half_width(columns[name])
        intervals[name] = [max(means[name] - half, 0.0), means[name] + half] if len(columns[name]) > 1 else None
    contacts, kilometres = sum(o.contacts for o in outcomes), sum(o.travelled for o in outcomes) / 1000
    intervals["contacts_per_km"] = [end / kilometres for end in _poisson_interval(contacts)] if kilometres else None
    geodesics = [outcome.geodesic for outcome in outcomes if math.isfinite(outcome.geodesic)]
    return {
        "episodes": len(outcomes),
        **means,
        "contacts_per_km": contacts / kilometres if kilometres else None,
        "mean_geodesic": float(np.mean(geodesics)) if geodesics else None,
        "mean_steps": float(np.mean([outcome.steps for outcome in outcomes])),
        "intervals": intervals,
    }


def wilson_interval(trials: Sequence[float]) -> list[float]:
    """Return the 95% Wilson score interval for the success rate of `trials`, each of which is 0 or 1."""
    count, rate = len(trials), float(np.mean(trials))
    middle = (rate + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * (rate * (1 - rate) / count + _Z**2 / (4 * count**2)) ** 0.5 / (1 + _Z**2 / count)
    return [max(middle - half, 0.0), min(middle + half, 1.0)]


def half_width(values: ArrayLike) -> float:
    """Return half the width of the 95% Student's t interval for the mean of `values`: infinite for fewer than two."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return math.inf
    return float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / len(sample) ** 0.5)


def bounded_interval(mean: float, half: float, count: int, least: float = 0) -> list[float]:
    """Return the interval `mean` plus or minus `half`, for `count` values that are between `least` and 1.

    If all episodes had the same result the variance is zero, although a rare result may have been missed. So the
    interval also allows for a share of episodes at either extreme: Wilson's upper bound for an event that was never
    observed.
    """
    unseen = _Z**2 / (count + _Z**2)
    low, high = mean - max(half, unseen * (mean - least)), mean + max(half, unseen * (1 - mean))
    return [float(max(low, least)), float(min(high, 1))]


def _poisson_interval(count: int) -> list[float]:
    return [float(gammaincinv(count, 0.025)) if count else 0.0, float(gammaincinv(count + 1, 0.975))]


def _efficiency(best: float, actual: float) -> float:
    return best / actual if actual > best else 1.0
