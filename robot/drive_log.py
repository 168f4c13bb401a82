"""Reads a CSV log of a robot's commanded and measured velocities."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from navol.arrays import Floats
from navol.errors import NavolError, require
from navol.tables import column_name, number, text_rows

COLUMNS = ("time", "command_speed", "command_turn_rate", "speed", "turn_rate")
_MOST_BYTES = 64 << 20
_SHORTEST, _LONGEST = 10.0, 3600.0
"""The allowed duration of a log, in seconds."""
_FASTEST = (5.0, 15.0)
"""The highest plausible speed (m/s) and turn rate (rad/s). Larger values mean that the log has other units."""


class DriveLog(NamedTuple):
    times: Floats
    """(T,) seconds from the first row."""
    commands: Floats
    """(T, 2) commanded speed and turn rate, in m/s and rad/s. Each command holds until the next."""
    velocities: Floats
    """(T, 2) measured speed and turn rate, in m/s and rad/s."""


def read_log(path: Path, columns: Sequence[str] = COLUMNS) -> DriveLog:
    names, rows = list(map(column_name, columns)), list[list[float]]()
    try:
        require(path.stat().st_size <= _MOST_BYTES, f"{path} is over the limit of {_MOST_BYTES >> 20} MB for a log")
        for cells, source in text_rows(path, names):
            rows.append([number(cells.get(name, ""), name, source) for name in names])
            require(len(rows) < 2 or rows[-1][0] >= rows[-2][0], f"{source}: {names[0]} goes backwards")
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    require(len(rows) >= 50, f"{path} has {len(rows)} rows, and a fit needs 50 or more")
    table = np.array(rows)
    times = table[:, 0] - table[0, 0]
    interval = np.median(np.diff(times))
    require(interval <= 0.25, f"{path} has a row every {interval:g}: {names[0]} must be in seconds, at 4 Hz or more")
    require(_SHORTEST <= times[-1] <= _LONGEST, f"{path} lasts {times[-1]:g} s, and must last from 10 s to an hour")
    for name, values, most in zip(names[1:], table.T[1:], _FASTEST * 2, strict=True):
        require(
            np.abs(values).max() <= most,
            f"{path}: {name} reaches {np.abs(values).max():g}, so it is not in m/s or rad/s",
        )
    return DriveLog(times, table[:, 1:3], table[:, 3:])
