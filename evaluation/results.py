"""The results of a contest's heats, put together."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from navol.evaluation.contest import Result
from navol.evaluation.protocols import Protocol
from navol.evaluation.report.page import Gallery
from navol.evaluation.scores import episode_scores, summarise
from navol.evaluation.tables import write_outcomes, write_published_tables
from navol.files import write_atomically


class Results:
    def __init__(self, heats: Iterable[Result], setup: dict[str, Any], protocol: Protocol, top_speed: float) -> None:
        """`setup` says what was scored, and heads the scores."""
        self.gallery, self.seconds, self.decisions = Gallery(), 0.0, 0
        self._protocol, self._scoring = protocol, (top_speed, protocol.published)
        self._scenes: dict[int, list[Result]] = {}
        for heat in heats:
            self.gallery.add(heat.scene, heat.sketches)
            self._scenes.setdefault(heat.scene, []).append(heat._replace(sketches=[]))
            self.seconds, self.decisions = self.seconds + heat.seconds, self.decisions + heat.decisions
        outcomes = [[outcome for heat in scene for outcome in heat.outcomes] for scene in self._scenes.values()]
        self.scores = setup | summarise([outcome for scene in outcomes for outcome in scene], *self._scoring)
        self.scores["scenes"] = [{"scene": scene[0].scene, **summarise(scene, *self._scoring)} for scene in outcomes]

    def to_json(self) -> str:
        return json.dumps(self.scores, indent=2, allow_nan=False)

    def write(self, folder: Path) -> None:
        """The scores come last, so a folder that has them has the tables too."""
        tables = [
            [
                asdict(outcome) | task | episode_scores(outcome, *self._scoring)
                for heat in scene
                for outcome, task in zip(heat.outcomes, heat.tasks, strict=True)
            ]
            for scene in self._scenes.values()
        ]
        write_outcomes(folder, [row for table in tables for row in table])
        if self._protocol.table:
            write_published_tables(folder, self._protocol.table, tables)
        write_atomically(folder / "scores.json", f"{self.to_json()}\n".encode())
