"""Tables of episodes: CSV files with a start and a goal in each row."""

import csv
import math
import re
from pathlib import Path
from typing import NamedTuple

from navol.errors import NavolError, require

MAX_EPISODES = 100_000
_COLUMNS = ("start_x", "start_y", "start_yaw", "goal_x", "goal_y")
_MAX_BYTES = 64 << 20


class Task(NamedTuple):
    start: tuple[float, float, float]
    goal: tuple[float, float]
    floor_z: float | None
    source: str
    """The file and line, for messages."""


def read_tasks(path: Path) -> list[Task]:
    """Read a table. The header is the first line that names `start_x`; other columns and empty rows are ignored."""
    try:
        require(path.stat().st_size <= _MAX_BYTES, f"{path} is over the limit of {_MAX_BYTES >> 20} MB for episodes")
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise NavolError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    first, delimiter, names = _find_header(path, lines)

    tasks = []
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
            row = dict(zip(names, cells, strict=False))
            x, y, yaw, goal_x, goal_y = (_number(row.get(name, ""), name, source) for name in _COLUMNS)
            require(abs(yaw) <= math.tau + 0.01, f"{source}: start_yaw is {yaw}, but must be in radians")
            floor_z = _number(row["floor_z"], "floor_z", source) if row.get("floor_z", "").strip() else None
            tasks.append(Task((x, y, yaw), (goal_x, goal_y), floor_z, source))
            require(len(tasks) <= MAX_EPISODES, f"{path} is over the limit of {MAX_EPISODES:,} episodes")
    except csv.Error as error:
        raise NavolError(f"{path}, line {first + reader.line_num}: {error}") from error
    require(tasks, f"{path} has no episodes under its header")
    return tasks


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
    raise NavolError(f"{path} has no header line with the columns {', '.join(_COLUMNS)}")


def _number(cell: str, column: str, source: str) -> float:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    try:
        # No coordinate reaches the thousands, so a comma within a cell is a decimal one.
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    require(math.isfinite(value), f"{source}: {column} is {cell!r}, which is not a number")
    return value
