"""What a run has gained: its newest validated version beside the starting policy and `mapper`, episode by episode."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from navol.evaluation.compare import paired_change
from navol.evaluation.validation import COLOUR, MAPPER, POLICY, SCORES, Trials
from navol.files import write_atomically

GAINS_FILE = "validation.json"
_NAMES = {"success": "success", "clean_success": "clean", "spl": "SPL"}
_Scores = dict[str, list[float]]
_Changes = dict[str, dict[str, Any]]


class Gains:
    """It keeps the trials in the run's validation.json, so that a resumed run need not repeat them."""

    def __init__(self, run: Path, episodes: int, in_scenes: bool) -> None:
        self._path, self._in_scenes = run / GAINS_FILE, in_scenes
        self._record: dict[str, Any] = {"episodes": episodes}
        with suppress(OSError, ValueError, TypeError, KeyError):  # What is lost is left out, or measured again.
            if (stored := json.loads(self._path.read_text()))["episodes"] == episodes:
                self._record = stored

    @property
    def lacks_baseline(self) -> bool:
        return MAPPER not in self._record

    def add(self, version: int, trials: Trials) -> None:
        record, own = self._record, {name: trial for name, trial in trials.items() if name != MAPPER}
        record.setdefault(MAPPER, trials.get(MAPPER))
        if version == 0:
            record["start"] = own
        elif version >= record.get("version", 0):
            record |= {"version": version, "newest": own}
        write_atomically(self._path, json.dumps(record).encode())

    def describe(self) -> list[str]:
        """Lines for the end of a run."""
        record = self._record
        if not record.get("newest"):
            return []
        place = "your scenes, under realistic conditions" if self._in_scenes else "unseen generated buildings"
        count = len(record["newest"][POLICY]["spl"])
        lines = [f"Version {record['version']} on {count} episodes that it was not trained on, in {place}:"]
        for trial, scores in record["newest"].items():
            sensors = "By colour, with no depth" if trial == COLOUR else "With the robot's sensors"
            lines.append(f"  {sensors}: {', '.join(f'{_NAMES[n]} {_shown(n, np.mean(scores[n]))}' for n in SCORES)}")
            if start := record.get("start", {}).get(trial):
                changes = _changes(start, scores)
                lines.append(f"    from the starting policy: {_phrase(changes)}. {_verdict(changes)}")
            if trial == POLICY and record[MAPPER]:
                lines.append(f"    from `mapper`, which has no network: {_phrase(_changes(record[MAPPER], scores))}")
            else:
                lines.append("    `mapper`, which has no network, cannot read colour")
        return lines


def _shown(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}z.3f}" if name == "spl" else f"{value:{sign}z.1%}"


def _changes(before: _Scores, after: _Scores) -> _Changes:
    return {name: paired_change(np.array([before[name]]), np.array([after[name]])) for name in SCORES}


def _phrase(changes: _Changes) -> str:
    """Each with its 95% interval."""
    phrases = []
    for name, change in changes.items():
        mean, low, high = (_shown(name, value, "+") for value in (change["mean"], *change["interval"]))
        phrases.append(f"{_NAMES[name]} {mean} ({low} to {high})")
    return ", ".join(phrases)


def _verdict(changes: _Changes) -> str:
    intervals = [change["interval"] for change in changes.values()]
    better, worse = any(low > 0 for low, _ in intervals), any(high < 0 for _, high in intervals)
    if better != worse:
        return "Training helped" if better else "Training made it worse"
    return "Training helped one score and hurt another" if better else "Training made no measurable difference"
