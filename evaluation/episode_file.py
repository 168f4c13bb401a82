"""Tables of episodes: CSV and NumPy files with a start and a goal in each row."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from navol.errors import NavolError, require
from navol.scenes.published import NAVDP_EPISODES, NAVOL_EPISODES

MAX_EPISODES = 100_000
_COLUMNS = ("start_x", "start_y", "start_yaw", "goal_x", "goal_y")
_MAX_BYTES = 64 << 20
_ARRAY_COLUMNS = {
    7: ("start_x", "start_y", "floor_z", "goal_x", "goal_y", "goal_z", "start_yaw"),
    5: ("start_x", "start_y", "goal_x", "goal_y", "start_yaw"),
}
"""By their number: NavOL's and NavDP's."""


class Task(NamedTuple):
    start: tuple[float, float, float]
    goal: tuple[float, float]
    floor_z: float | None
    source: str
    """The file and its line, or its row counted from 0, for messages."""


_Rows = Iterator[tuple[dict[str, str], str]]
"""Cells by their column, and where they stand."""


def table_beside(scene: Path) -> Path | None:
    """The episodes that lie beside a scene file, under its own name or under one that a benchmark uses."""
    names = f"{scene.stem}_episodes.csv", f"{scene.stem}_episodes.npy", "episodes.csv", "episodes.npy"
    tables = [scene.with_name(name) for name in (*names, NAVOL_EPISODES, NAVDP_EPISODES)]
    return next(filter(Path.exists, [*tables, *sorted(scene.parent.glob("sample_*.npy"))]), None)


def read_tasks(path: Path) -> list[Task]:
    try:
        require(path.stat().st_size <= _MAX_BYTES, f"{path} is over the limit of {_MAX_BYTES >> 20} MB for episodes")
        rows = _array_rows(path) if path.suffix.lower() == ".npy" else _text_rows(path)
        tasks = [_task(row, source) for row, source in islice(rows, MAX_EPISODES + 1)]
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    require(len(tasks) <= MAX_EPISODES, f"{path} is over the limit of {MAX_EPISODES:,} episodes")
    require(tasks, f"{path} has no episodes")
    return tasks


def _task(row: dict[str, str], source: str) -> Task:
    x, y, yaw, goal_x, goal_y = (_number(row.get(name, ""), name, source) for name in _COLUMNS)
    require(abs(yaw) <= math.tau + 0.01, f"{source}: start_yaw is {yaw}, but must be in radians")
    floor_z = _number(row["floor_z"], "floor_z", source) if row.get("floor_z", "").strip() else None
    return Task((x, y, yaw), (goal_x, goal_y), floor_z, source)


def _array_rows(path: Path) -> _Rows:
    try:
        # Mapped, so that a header which promises more than the file holds costs nothing. That also refuses pickles.
        table = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise NavolError(f"{path} is not a NumPy file of plain numbers: {error}") from error
    require(
        table.ndim == 2 and table.shape[1] in _ARRAY_COLUMNS and table.dtype.kind in "fiu",
        f"{path} must hold numbers of shape (N, 7) or (N, 5), not {table.dtype} of shape {table.shape}",
    )
    for number, row in enumerate(table):
        yield dict(zip(_ARRAY_COLUMNS[len(row)], map(repr, row.tolist()), strict=True)), f"{path}, row {number}"


def _text_rows(path: Path) -> _Rows:
    """The header is the first line that names `start_x`. Other columns and empty rows are ignored."""
    # Names and numbers are ASCII, so a note in a spreadsheet's own code page does no harm.
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    first, delimiter, names = _find_header(path, lines)

    reader = csv.reader((line + "\n" for line in lines[first:]), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            source = f"{path}, line {first + reader.line_num}"
            if not "".join(cells).strip() or cells[0].startswith("# "):  # Not "#N/A", which is a lost number.
                continue
            require(
                not "".join(cells[len(names) :]).strip(),
                f"{source} has more cells than the header: write decimals with a point",
            )
            yield dict(zip(names, cells, strict=False)), source
    except csv.Error as error:
        raise NavolError(f"{path}, line {first + reader.line_num}: {error}") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter, and the names of the columns."""
    for number, line in enumerate(lines[:100], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"[\s_-]+", "_", cell.strip("# \t\xa0").lower()) for cell in cells]
            if "start_x" in names:
                for name in (*_COLUMNS, "floor_z"):
                    require(name in names or name == "floor_z", f"{path}, line {number}: there is no column {name}")
                    require(names.count(name) <= 1, f"{path}, line {number}: there are two columns {name}")
                return number, delimiter, names
    raise NavolError(f"{path} has no header line with the columns {', '.join(_COLUMNS)}: save it as CSV UTF-8")


def _number(cell: str, column: str, source: str) -> float:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    try:
        # No coordinate reaches the thousands, so a comma within a cell is a decimal one.
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    require(math.isfinite(value), f"{source}: {column} is {cell!r}, which is not a number")
    return value
