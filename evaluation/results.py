"""The results of an evaluation's batches, put together."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from navol.evaluation.evaluation import Result
from navol.evaluation.protocols import Protocol
from navol.evaluation.report.page import Gallery
from navol.evaluation.results_folder import SCORES
from navol.evaluation.scores import episode_scores, summarise
from navol.evaluation.tables import OUTCOMES, csv_tables, parquet_bytes


class Results:
    def __init__(self, batches: Iterable[Result], setup: dict[str, Any], protocol: Protocol, top_speed: float) -> None:
        """`setup` says what was scored, and heads the scores."""
        self.gallery, self.seconds, self.decisions = Gallery(), 0.0, 0
        self._protocol, self._scoring = protocol, (top_speed, protocol.published)
        self._scenes: dict[int, list[Result]] = {}
        for batch in batches:
            self.gallery.add(batch.scene, batch.sketches)
            self._scenes.setdefault(batch.scene, []).append(batch._replace(sketches=[]))
            self.seconds, self.decisions = self.seconds + batch.seconds, self.decisions + batch.decisions
        outcomes = [[outcome for batch in scene for outcome in batch.outcomes] for scene in self._scenes.values()]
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
                for batch in scene
                for outcome, task in zip(batch.outcomes, batch.tasks, strict=True)
            ]
        )
        tables = csv_tables(outcomes, [scene["episodes"] for scene in self.scores["scenes"]], self._protocol.table)
        return tables | {OUTCOMES: parquet_bytes(outcomes), SCORES: f"{self.to_json()}\n".encode()}
