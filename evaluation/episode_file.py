"""Tables of episodes: CSV and NumPy files with a start and a goal in each row."""

import math
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from navol.errors import NavolError, require
from navol.scenes.readers.published import NAVDP_EPISODES, NAVOL_EPISODES
from navol.tables import Cells, number, text_rows

MAX_EPISODES = 100_000
_COLUMNS = ("start_x", "start_y", "start_yaw", "goal_x", "goal_y")
_OPTIONAL = ("floor_z", "start_time")
_MAX_BYTES = 64 << 20
_ARRAY_COLUMNS = {
    7: ("start_x", "start_y", "floor_z", "goal_x", "goal_y", "goal_z", "start_yaw"),
    5: ("start_x", "start_y", "goal_x", "goal_y", "start_yaw"),
}
"""The columns of a NumPy table, by how many there are: 7 in NavOL's files and 5 in NavDP's."""


class Task(NamedTuple):
    start: tuple[float, float, float]
    goal: tuple[float, float]
    floor_z: float | None
    source: str
    """For error messages: the file and its line, or for a NumPy file its row, counted from 0."""
    start_time: float | None = None


def table_beside(scene: Path) -> Path | None:
    """Return the episode table in a scene file's folder, or None. It is named after the scene, or as in a benchmark."""
    names = f"{scene.stem}_episodes.csv", f"{scene.stem}_episodes.npy", "episodes.csv", "episodes.npy"
    tables = [scene.with_name(name) for name in (*names, NAVOL_EPISODES, NAVDP_EPISODES)]
    return next(filter(Path.exists, [*tables, *sorted(scene.parent.glob("sample_*.npy"))]), None)


def read_tasks(path: Path) -> list[Task]:
    try:
        require(path.stat().st_size <= _MAX_BYTES, f"{path} is over the limit of {_MAX_BYTES >> 20} MB for episodes")
        rows = _array_rows(path) if path.suffix.lower() == ".npy" else text_rows(path, _COLUMNS, _OPTIONAL)
        tasks = [_task(row, source) for row, source in islice(rows, MAX_EPISODES + 1)]
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    require(len(tasks) <= MAX_EPISODES, f"{path} is over the limit of {MAX_EPISODES:,} episodes")
    require(tasks, f"{path} has no episodes")
    return tasks


def _task(row: dict[str, str], source: str) -> Task:
    x, y, yaw, goal_x, goal_y = (number(row.get(name, ""), name, source) for name in _COLUMNS)
    require(abs(yaw) <= math.tau + 0.01, f"{source}: start_yaw is {yaw}, but must be in radians")
    floor_z, start_time = (number(row[name], name, source) if row.get(name, "").strip() else None for name in _OPTIONAL)
    return Task((x, y, yaw), (goal_x, goal_y), floor_z, source, start_time)


def _array_rows(path: Path) -> Cells:
    try:
        # With a memory map, a header that claims more data than the file has allocates nothing, and pickles fail.
        table = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise NavolError(f"{path} is not a NumPy file of plain numbers: {error}") from error
    require(
        table.ndim == 2 and table.shape[1] in _ARRAY_COLUMNS and table.dtype.kind in "fiu",
        f"{path} must hold numbers of shape (N, 7) or (N, 5), not {table.dtype} of shape {table.shape}",
    )
    for place, row in enumerate(table):
        yield dict(zip(_ARRAY_COLUMNS[len(row)], map(repr, row.tolist()), strict=True)), f"{path}, row {place}"
