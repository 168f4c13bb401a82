"""Where the people in a scene walk, and the table `tracks.csv` that records it."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.errors import NavolError, require
from navol.tables import number, text_rows

MOST_ROWS = 1_000_000
_MOST_BYTES = 128 << 20
_FASTEST = 6.0
"""m/s. If half of all moves are faster, the units are wrong."""
_ROOM_TO_START, _SECONDS_TO_START = 1.5, 2.0
"""An episode begins when nobody will come within so many metres of the start, for so long."""


class Tracks(NamedTuple):
    """P people, each of whom exists from their first row to their last, and walks straight from one to the next."""

    rows: Floats
    """(R, 3) time, x and y, in the order of person and then time."""
    firsts: Array
    """(P + 1,) each person's first row, and then R."""
    polite: Bools
    """(P,) who gives way to a robot."""
    endless: bool = False
    """Whether people turn back at the ends of their tracks, and so never leave."""

    @property
    def span(self) -> tuple[float, float]:
        return float(self.rows[:, 0].min()), float(self.rows[:, 0].max())

    def draw_start_time(self, start: tuple[float, float, float], rng: np.random.Generator) -> float:
        """A time with room about `start`, or the one with most room out of a few."""
        times = rng.uniform(*self.span, 30)
        return float(times[_rooms(self, times, start[0], start[1]).argmax()])


@kernel
def place_at(tracks: Tracks, person: int, time: float) -> tuple[float, float]:
    """Where a person is. Before and after their track, that is at its ends."""
    rows = tracks.rows[tracks.firsts[person] : tracks.firsts[person + 1]]
    after = min(int(np.searchsorted(rows[:, 0], time)), len(rows) - 1)
    before = max(after - 1, 0)
    share = min(max((time - rows[before, 0]) / max(rows[after, 0] - rows[before, 0], 1e-9), 0.0), 1.0)
    return (
        rows[before, 1] + share * (rows[after, 1] - rows[before, 1]),
        rows[before, 2] + share * (rows[after, 2] - rows[before, 2]),
    )


@kernel
def lifetime(tracks: Tracks, person: int) -> tuple[float, float]:
    return tracks.rows[tracks.firsts[person], 0], tracks.rows[tracks.firsts[person + 1] - 1, 0]


@kernel
def _rooms(tracks: Tracks, times: Floats, x: float, y: float) -> Floats:
    rooms = np.full(len(times), _ROOM_TO_START)
    for person in range(len(tracks.polite)):
        first, last = lifetime(tracks, person)
        for k, time in enumerate(times):
            for step in range(5 if first - _SECONDS_TO_START <= time <= last else 0):
                u, v = place_at(tracks, person, time + step * _SECONDS_TO_START / 4)
                rooms[k] = min(rooms[k], np.hypot(u - x, v - y))
    return rooms


def tracks_beside(scene: Path) -> Path | None:
    return next(filter(Path.exists, map(scene.with_name, (f"{scene.stem}_tracks.csv", "tracks.csv"))), None)


def read_tracks(path: Path) -> Tracks:
    """Rows may be in any order, and a person's name may be any text."""
    people, table = dict[str, int](), []
    try:
        require(path.stat().st_size <= _MOST_BYTES, f"{path} is over the limit of {_MOST_BYTES >> 20} MB for tracks")
        for cells, source in islice(text_rows(path, ("time", "person", "x", "y")), MOST_ROWS + 1):
            name = cells.get("person", "").strip()
            require(name, f"{source}: person is empty, and must be given in every row")
            values = [number(cells.get(column, ""), column, source) for column in ("time", "x", "y")]
            table.append((people.setdefault(name, len(people)), *values))
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    require(len(table) <= MOST_ROWS, f"{path} is over the limit of {MOST_ROWS:,} rows")
    require(table, f"{path} has no rows")
    names, rows = sorted(people), np.array(table)
    rows[:, 0] = np.argsort([people[name] for name in names])[rows[:, 0].astype(int)]
    rows = np.unique(rows, axis=0)
    _check(path, rows, names)
    firsts = np.searchsorted(rows[:, 0], np.arange(len(names) + 1))
    return Tracks(np.ascontiguousarray(rows[:, 1:]), firsts, np.zeros(len(names), bool))


def _check(path: Path, rows: Floats, names: list[str]) -> None:
    """`rows` (R, 4) are sorted, and begin with the index of a name."""
    same_person = np.diff(rows[:, 0]) == 0
    seconds, dx, dy = np.diff(rows[:, 1:], axis=0)[same_person].T
    if not seconds.all():
        person, time = rows[1:][same_person][seconds == 0][0, :2]
        raise NavolError(f"{path}: person {names[int(person)]!r} is in two places at the time {time:.12g}")
    speeds = (np.hypot(dx, dy) / seconds)[(dx != 0) | (dy != 0)]
    if len(speeds) and (speed := np.median(speeds)) > _FASTEST:
        raise NavolError(
            f"{path}: people move at about {speed:,.0f} m/s, so give x and y in metres and time in seconds"
        )
