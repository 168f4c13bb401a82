"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

from navol.errors import NavolError, require
from navol.text import warn

Cells = Iterator[tuple[dict[str, str], str]]
"""Each row's cells by their column, and where the row stands, for messages."""
_TOTAL = re.compile(r"\s*((grand |sub-?)?totals?|sum|summe|gesamt|ergebnis|somme|totale?|suma)\s*:?\s*", re.IGNORECASE)
_MEAN = re.compile(r"\s*(mean|average|avg)\s*:?\s*", re.IGNORECASE)


def text_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Cells:
    """The header is the first line that names the first of `columns`. Other columns and empty rows are ignored.

    So are a spreadsheet's rows of totals and of means, with a line that says so.
    """
    above, end = _Sums(columns), (dict[str, str](), "")
    for (cells, source), following in pairwise(chain(_all_rows(path, columns, optional), [end])):
        if above.are_summarised_by(cells, last=following is end):
            warn(f"{source} sums up the rows above it, and is left out")
        else:
            above.add(cells)
            yield cells, source


class _Sums:
    """Of each column, over the rows so far."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._sums, self._terms, self._rows = dict.fromkeys(columns, 0.0), dict.fromkeys(columns, 0), 0

    def add(self, cells: dict[str, str]) -> None:
        self._rows += 1
        for name in self._sums:
            if value := _to_float(cells.get(name, "")):
                self._sums[name] += value
                self._terms[name] += 1

    def are_summarised_by(self, cells: dict[str, str], last: bool) -> bool:
        """A label such as "average" may be a remark, so the numbers must bear it out. So must those with no label."""
        if not self._rows:
            return False
        if any(map(_TOTAL.fullmatch, cells.values())):
            return True
        if self._rows > 1 and any(map(_MEAN.fullmatch, cells.values())) and self._agreeing(cells, self._rows):
            return True
        return last and sum(self._terms[name] > 1 for name in self._agreeing(cells, 1)) >= 3

    def _agreeing(self, cells: dict[str, str], divisor: int) -> list[str]:
        """The columns that hold a number, if each is its column's sum over `divisor` to the digits that are shown."""
        filled = [name for name in self._sums if math.isfinite(_to_float(cells.get(name, "")))]
        for name in filled:
            decimals = len(re.split("[.,]", cells[name].strip() + ".")[1])
            rounding = 0.51 * 10.0**-decimals if decimals else 0
            if not math.isclose(_to_float(cells[name]), self._sums[name] / divisor, abs_tol=rounding + 1e-9):
                return []
        return filled


def _all_rows(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Cells:
    # Names and numbers are ASCII, so a note in a spreadsheet's own code page does no harm.
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    first, delimiter, names = _find_header(path, lines, columns, optional)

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


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip("# \t\xa0").lower())


def number(cell: str, column: str, source: str) -> float:
    if not math.isfinite(value := _to_float(cell)):
        raise NavolError(f"{source}: {column} is {cell!r}, which is not a number")
    return value


def _to_float(cell: str) -> float:
    try:
        # Nobody groups the digits of coordinates, speeds or time stamps, so a comma within a cell is a decimal one.
        return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return math.nan


def _find_header(
    path: Path, lines: list[str], columns: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter, and the names of the columns."""
    for place, line in enumerate(lines[:100], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if columns[0] in (names := list(map(column_name, cells))):
                for name in (*columns, *optional):
                    require(name in names or name in optional, f"{path}, line {place}: there is no column {name}")
                    require(names.count(name) <= 1, f"{path}, line {place}: there are two columns {name}")
                return place, delimiter, names
    raise NavolError(f"{path} has no header line with the columns {', '.join(columns)}: save it as CSV UTF-8")
