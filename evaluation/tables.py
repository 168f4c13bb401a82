"""A row for each episode, as files."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as parquet

from navol.errors import NavolError
from navol.files import make_folder, replacing, write_atomically

TASK = ("start_x", "start_y", "start_yaw", "goal_x", "goal_y")
Table = Sequence[dict[str, Any]]


def write_outcomes(folder: Path, rows: Table) -> None:
    with replacing(folder / "outcomes.parquet") as file:
        parquet.write_table(pa.Table.from_pylist(list(rows)), file)
    # A spreadsheet would run a name that begins like a formula.
    _write_csv(
        folder / "outcomes.csv", [row | {"scene": re.sub(r"^(?=\s*[-=+@]|[\t\r])", "'", row["scene"])} for row in rows]
    )


def read_outcomes(folder: Path) -> pa.Table:
    try:
        return parquet.read_table(folder / "outcomes.parquet")
    except (OSError, pa.ArrowInvalid) as error:
        raise NavolError(f"{folder} has no readable outcomes.parquet: write it with `navol evaluate --out`") from error


def write_published_tables(folder: Path, name: str, scenes: Sequence[Table]) -> None:
    """As the authors' scripts do: a table of that name in a folder for each scene."""
    taken: set[str] = set()
    for number, rows in enumerate(scenes):
        stem = re.sub(r"[^\w-]+", "_", rows[0]["scene"])[:100]
        stem += f"_{number}" * (stem in taken)
        taken.add(stem)
        make_folder(folder / stem)
        _write_csv(
            folder / stem / name, [{"success": r["success"], "spl": r["spl"], "distance": r["straight"]} for r in rows]
        )


def _write_csv(path: Path, rows: Table) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue().encode())
