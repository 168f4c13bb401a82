"""Tables of outcomes, with one row per episode, as Parquet and CSV files."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as parquet

from navol.errors import NavolError, require

TASK = ("start_x", "start_y", "start_yaw", "goal_x", "goal_y")
OUTCOMES, SPREADSHEET = "outcomes.parquet", "outcomes.csv"
_NEEDED = {"scene", "straight", "success", "clean_success", "spl", "sct", *TASK}


def parquet_bytes(outcomes: pa.Table) -> bytes:
    parquet.write_table(outcomes, file := pa.BufferOutputStream())
    return file.getvalue().to_pybytes()


def read_outcomes(folder: Path) -> pa.Table:
    complaint = f"{folder} has no readable {OUTCOMES}: write it with `navol evaluate --out`"
    try:
        # Not a Python file: Arrow's threads may still hold that at exit, which aborts the process.
        with pa.OSFile(os.fsencode(folder / OUTCOMES)) as file:
            outcomes = parquet.ParquetFile(file).read()
    except (OSError, pa.ArrowException) as error:
        raise NavolError(complaint) from error
    require(len(outcomes) and _NEEDED.issubset(outcomes.column_names), complaint)
    return outcomes


def csv_tables(outcomes: pa.Table, episodes: Sequence[int], published: str | None) -> dict[str, bytes]:
    """Return the content of each CSV file of an evaluation, by relative path. `episodes` has each scene's count.

    `published` is the file name of the table that a published benchmark's scripts write in a folder for each scene.
    """
    rows = outcomes.to_pylist()
    # A spreadsheet would execute a scene name that begins like a formula.
    tables = {SPREADSHEET: _csv([r | {"scene": re.sub(r"^(?=\s*[-=+@]|[\t\r])", "'", r["scene"])} for r in rows])}
    first = 0
    for number, count in enumerate(episodes if published and sum(episodes) == len(rows) else ()):
        scene, first = rows[first : first + count], first + count
        stem = re.sub(r"[^\w-]+", "_", scene[0]["scene"])[:100]
        if f"{stem}/{published}" in tables:
            stem += f"_{number}"
        tables[f"{stem}/{published}"] = _csv(
            [{"success": r["success"], "spl": r["spl"], "distance": r["straight"]} for r in scene]
        )
    return tables


def _csv(rows: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
