"""Compares evaluations of the same episodes, with paired differences and confidence intervals."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from navol.errors import require
from navol.evaluation.results_folder import read_scores
from navol.evaluation.scores import RATES, WEIGHTED, bounded_interval, half_width
from navol.evaluation.tables import TASK, read_outcomes

_TASK = ("scene", *TASK)
_SHOWN = {
    "policy": "{}",
    "version": "v{}",
    "robot": "{}",
    "simulator": "{}",
    "conditions": "{}",
    "seconds": "{:g} s",
    "changes": "{}",
}
"""The settings in which evaluations may differ, each with its format in a group's name."""
_DIGESTS = ("sha256", "settings_sha256")
"""The keys of the digests of the weights, and of the robot and the conditions. An evaluation may have neither."""


def group_by_seed(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """Group the evaluations that differ only in their seed. A group's name has the settings that set it apart."""
    scores = {folder: read_scores(folder) for folder in folders}

    def differ(name: str, among: Iterable[dict[str, Any]]) -> bool:
        return len({each.get(name) for each in among}) > 1

    groups: dict[str, list[Path]] = {}
    for folder in folders:
        own = scores[folder]
        same_policy = [other for other in scores.values() if other["policy"] == own["policy"]]
        shown = [n for n in _SHOWN if n == "policy" or differ(n, same_policy if n == "version" else scores.values())]
        name = ", ".join(_SHOWN[n].format(own[n]) for n in shown if own.get(n) not in (None, ""))
        pooled = [scores[other] for other in groups.get(name, ())]
        if any(differ(n, [own, *pooled]) for n in _DIGESTS) or own["seed"] in (other["seed"] for other in pooled):
            name = str(folder) if str(folder) != name else f"{folder}/"
        groups.setdefault(name, []).append(folder)
    return groups


def compare(groups: dict[str, list[Path]]) -> list[dict[str, Any]]:
    """Return a row for each group, with its mean scores and their `changes` from the first group, with 95% intervals.

    Each episode is first averaged over a group's seeds. The interval includes the variance between episodes and, if
    there are several seeds, the variance between seeds.
    """
    folders = [folder for group in groups.values() for folder in group]
    tables = {folder: read_outcomes(folder) for folder in folders}
    protocols = {folder: read_scores(folder)["protocol"] for folder in folders}
    for name, group in groups.items():
        require(len({folder.resolve() for folder in group}) == len(group), f"{name} has the same evaluation twice")
    for folder in folders:
        pair = f"{folders[0]} and {folder}"
        require(protocols[folder] == protocols[folders[0]], f"{pair} follow different protocols")
        require(
            tables[folder].select(_TASK).equals(tables[folders[0]].select(_TASK)),
            f"{pair} are not of the same episodes: use the same --scenes, --count and --episode-seed",
        )
    rows: list[dict[str, Any]] = []
    scores = [
        {n: np.array([tables[f][n].to_numpy() for f in group]) for n in RATES + WEIGHTED} for group in groups.values()
    ]
    for name, own in zip(groups, scores, strict=True):
        row = {"name": name, "seeds": len(groups[name]), "episodes": len(tables[folders[0]])}
        row |= {metric: float(values.mean()) for metric, values in own.items()}
        row["intervals"] = {m: paired_change(0 * v[:1], v, least=0)["interval"] for m, v in own.items()}
        rows.append(row | {"changes": {m: paired_change(scores[0][m], own[m]) for m in own} if rows else None})
    return rows


def paired_change(before: np.ndarray, after: np.ndarray, least: float = -1) -> dict[str, Any]:
    """Return the mean paired difference between two arrays of scores (seeds, episodes), and its 95% interval.

    The difference in one episode is between `least` and 1.
    """
    differences = after.mean(0) - before.mean(0)
    between_episodes = half_width(differences)
    # The noise within episodes is already counted, so add only the variance between seeds that exceeds it.
    excess = sum(
        max(side.mean(1).var(ddof=1) - (side - side.mean(1, keepdims=True)).var(0, ddof=1).mean() / side.shape[1], 0)
        / len(side)
        for side in (before, after)
        if len(side) > 1
    )
    half, mean = np.hypot(between_episodes, 1.96 * np.sqrt(excess)), differences.mean()
    return {"mean": float(mean), "interval": bounded_interval(mean, half, len(differences), least)}
