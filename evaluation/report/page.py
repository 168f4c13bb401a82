"""Builds the report's HTML file. It needs no network. Data are embedded as JSON, so a name is never read as HTML."""

import json
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

from navol.robot.settings import Robot
from navol.types import PERSON_RADIUS

_MOST_FLOORS = 48
_MOST_EPISODES = 200
_MOST_REPLAYS = 16
_MOST_POINTS = 400


class Gallery:
    """Collects the sketches of an evaluation's floors. Its size is bounded: it keeps the worst floors and episodes."""

    def __init__(self) -> None:
        self._floors: dict[tuple[int, float], dict[str, Any]] = {}

    def add(self, scene: int, sketches: Iterable[dict[str, Any]]) -> None:
        for sketch in sketches:
            floor = self._floors.setdefault((scene, sketch["height"]), sketch | {"episodes": []})
            floor["episodes"] = sorted(floor["episodes"] + sketch["episodes"], key=_rank)[:_MOST_EPISODES]
        if len(self._floors) > _MOST_FLOORS:
            del self._floors[max(self._floors, key=lambda key: _rank(self._floors[key]["episodes"][0]))]
        replayed = [episode for floor in self._floors.values() for episode in floor["episodes"] if episode["replay"]]
        for episode in sorted(replayed, key=_rank)[_MOST_REPLAYS:]:
            episode["replay"] = None

    @property
    def floors(self) -> list[dict[str, Any]]:
        return list(self._floors.values())


def report_page(
    title: str,
    history: list[dict[str, Any]],
    robot: Robot,
    scores: dict[str, Any] | None = None,
    gallery: Gallery | None = None,
) -> bytes:
    """Return the report as HTML. `history` has a training run's statuses over time, and is empty if there is no run."""
    data = {
        "title": title,
        "history": history[: -1 : len(history) // _MOST_POINTS + 1] + history[-1:],
        "body": robot.footprint.body,
        "person": PERSON_RADIUS,
        "scores": scores,
        "floors": gallery.floors if gallery else [],
    }
    page, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return page.replace("/*style*/", style).replace("/*script*/", script).replace("/*data*/", text).encode()


def shows_scores(path: Path) -> bool:
    """Whether a file is the report of an evaluation, and not that of a training run or anything else."""
    return bool(re.search(rb'<script id="data" type="application/json">{"title":.*,"scores":{"', path.read_bytes()))


def _rank(episode: dict[str, Any]) -> Any:
    return episode["rank"]
