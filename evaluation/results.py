"""The results of a contest's heats, put together."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from navol.evaluation.contest import Result
from navol.evaluation.protocols import Protocol
from navol.evaluation.report.page import Gallery
from navol.evaluation.results_folder import SCORES
from navol.evaluation.scores import episode_scores, summarise
from navol.evaluation.tables import OUTCOMES, csv_tables, parquet_bytes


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

    def files(self) -> dict[str, bytes]:
        """The scores and the tables, by their paths in the evaluation's folder."""
        outcomes = pa.Table.from_pylist(
            [
                asdict(outcome) | task | episode_scores(outcome, *self._scoring)
                for scene in self._scenes.values()
                for heat in scene
                for outcome, task in zip(heat.outcomes, heat.tasks, strict=True)
            ]
        )
        tables = csv_tables(outcomes, [scene["episodes"] for scene in self.scores["scenes"]], self._protocol.table)
        return tables | {OUTCOMES: parquet_bytes(outcomes), SCORES: f"{self.to_json()}\n".encode()}
