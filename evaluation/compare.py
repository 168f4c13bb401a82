"""Evaluations side by side, paired by episode."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from navol.errors import NavolError, require
from navol.evaluation.scores import RATES, WEIGHTED, mean_interval
from navol.evaluation.tables import TASK, read_outcomes

_TASK = ("scene", *TASK)
_SETUP = {"policy": "{}", "robot": "{}", "simulator": "{}", "conditions": "{}", "seconds": "{:g} s", "changes": "{}"}
"""What evaluations may differ in, and how each is written in a name."""


def group_by_seed(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """Evaluations that differ only in their seed, under a name made of what tells them from the others."""
    scores = {folder: _scores(folder) for folder in folders}
    setups = [[_SETUP[name].format(scores[folder][name]) for name in _SETUP] for folder in folders]
    telling = [0, *(k for k in range(1, len(_SETUP)) if len({setup[k] for setup in setups}) > 1)]
    groups: dict[str, list[Path]] = {}
    for folder, setup in zip(folders, setups, strict=True):
        name = ", ".join(setup[k] for k in telling if setup[k])
        again = any(scores[other]["seed"] == scores[folder]["seed"] for other in groups.get(name, ()))
        groups.setdefault(str(folder) if again else name, []).append(folder)  # As when a run has trained on between.
    return groups


def compare(groups: dict[str, list[Path]]) -> list[dict[str, Any]]:
    """For each group its means and, after the first, its `changes` from that one, all with 95% intervals.

    Each episode is first averaged over a group's seeds. The interval counts the spread between episodes and, if there
    are several seeds, that between them.
    """
    folders = [folder for group in groups.values() for folder in group]
    tables = {folder: read_outcomes(folder) for folder in folders}
    protocols = {folder: _scores(folder)["protocol"] for folder in folders}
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
        row["intervals"] = {m: np.clip(_change(0 * v[:1], v)["interval"], 0, 1).tolist() for m, v in own.items()}
        rows.append(row | {"changes": {m: _change(scores[0][m], own[m]) for m in own} if rows else None})
    return rows


def _change(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """From scores (seeds, episodes)."""
    differences = after.mean(0) - before.mean(0)
    between_episodes = np.diff(mean_interval(differences))[0] / 2
    # Of the spread between seeds, only what exceeds their noise within episodes: that is counted already.
    excess = sum(
        max(side.mean(1).var(ddof=1) - (side - side.mean(1, keepdims=True)).var(0, ddof=1).mean() / side.shape[1], 0)
        / len(side)
        for side in (before, after)
        if len(side) > 1
    )
    half, mean = np.hypot(between_episodes, 1.96 * np.sqrt(excess)), differences.mean()
    return {"mean": float(mean), "interval": np.clip([mean - half, mean + half], -1, 1).tolist()}


def _scores(folder: Path) -> dict[str, Any]:
    try:
        scores = json.loads((folder / "scores.json").read_bytes())
        return {name: scores[name] for name in (*_SETUP, "protocol", "seed")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NavolError(f"{folder} has no readable scores.json: write it with `navol evaluate --out`") from error
