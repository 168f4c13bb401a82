"""The folder that `navol evaluate --out` fills, and which of the files in it are an earlier evaluation's."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from navol.actors.rules import Outcome
from navol.errors import NavolError
from navol.evaluation.protocols import PROTOCOLS, Protocol
from navol.evaluation.report.page import shows_scores
from navol.evaluation.scores import RATES, WEIGHTED
from navol.evaluation.tables import OUTCOMES, SPREADSHEET, TASK, csv_tables, read_outcomes
from navol.files import make_folder, replacing

SCORES, REPORT = "scores.json", "report.html"
_COLUMNS = {*(field.name for field in fields(Outcome)), *TASK, *RATES, *WEIGHTED}


def read_scores(folder: Path) -> dict[str, Any]:
    try:
        scores = json.loads((folder / SCORES).read_bytes())
        if {"policy", "protocol", "conditions", "simulator", "robot", "seed", "seconds", "changes"} <= scores.keys():
            return scores
    except (OSError, ValueError, AttributeError):
        pass
    raise NavolError(f"{folder} has no readable {SCORES}: write it with `navol evaluate --out`")


def files_to_write(folder: Path, protocol: Protocol, report: bool) -> list[Path]:
    """Return the paths in `folder` that an evaluation may write.

    The scenes' names are not known yet, so this includes every per-scene table of the protocol that already exists.
    """
    tables = folder.glob(f"*/{protocol.table}") if protocol.table else ()
    names = [SCORES, OUTCOMES, SPREADSHEET]
    if report:
        names.append(REPORT)
    return [*(folder / name for name in names), *tables]


def earlier_files(folder: Path) -> set[Path]:
    """Return the files in `folder` that an earlier evaluation wrote, except tables that were edited since."""
    found = set()
    scenes = []
    published = None
    with suppress(NavolError, KeyError, TypeError):
        scores = read_scores(folder)
        found.add(folder / SCORES)
        scenes, published = [scene["episodes"] for scene in scores["scenes"]], PROTOCOLS[scores["protocol"]].table
    with suppress(NavolError, OSError):
        outcomes = read_outcomes(folder)
        tables = csv_tables(outcomes, scenes, published)
        if _COLUMNS.issuperset(outcomes.column_names) and sum(scenes) in (0, len(outcomes)):
            found.add(folder / OUTCOMES)
        for name, content in tables.items():
            if (folder / name).is_file() and (folder / name).read_bytes().splitlines() == content.splitlines():
                found.add(folder / name)
    with suppress(OSError):
        if shows_scores(folder / REPORT):
            found.add(folder / REPORT)
    return found


def replace_files(folder: Path, files: Mapping[str, bytes], stale: set[Path]) -> None:
    """Write `files` in `folder` and delete the `stale` ones. No old file changes until all new ones are on disk.

    scores.json is put in place last, so a folder that has it has the other files too.
    """
    with ExitStack() as stack:  # It renames the files in the opposite order.
        for name in sorted(files, key=lambda name: name != SCORES):
            make_folder((folder / name).parent)
            file = stack.enter_context(replacing(folder / name))
            file.write(files[name])
            file.flush()
        for path in sorted(stale, key=lambda path: path.name != SCORES):
            path.unlink(missing_ok=True)
    for inner in {path.parent for path in stale} - {folder}:
        with suppress(OSError):  # It is not empty.
            inner.rmdir()
