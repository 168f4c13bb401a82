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
"""For each row: its cells by column name, and its file and line for error messages."""
_SUMMARY = re.compile(r"\s*(grand |sub-?)?(total|sum|gesamt|ergebnis|somme|mean|average|avg|mittel|moyenne)", re.I)
"""Matches the start of the label of a row of totals or means."""


def text_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Cells:
    """Yield the data rows of a CSV file that has all of `columns`, and may have the `optional` ones.

    The header is the first line that names the first of `columns`. Other columns and empty rows are ignored. A
    spreadsheet's rows of totals or means are left out with a warning.
    """
    above, end = _Sums(columns), (dict[str, str](), "")
    for (cells, source), following in pairwise(chain(_all_rows(path, columns, optional), [end])):
        if above.are_summarised_by(cells, last=following is end):
            warn(f"{source} sums up the rows above it, and is left out")
            above.end_group()
        else:
            above.add(cells)
            yield cells, source


class _Sums:
    """The running sum of each column, over all rows so far and over the rows since the last summary row."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns, self._rows = columns, 0
        self._sums, self._terms = [0.0] * len(columns), [0] * len(columns)
        self._group_start, self._sums_before_group = 0, self._sums.copy()

    def add(self, cells: dict[str, str]) -> None:
        self._rows += 1
        for k, name in enumerate(self._columns):
            if value := _to_float(cells.get(name, "")):
                self._sums[k] += value
                self._terms[k] += 1

    def end_group(self) -> None:
        self._group_start, self._sums_before_group = self._rows, self._sums.copy()

    def are_summarised_by(self, cells: dict[str, str], last: bool) -> bool:
        """Whether `cells` is a row of totals or means of the rows above. `last` says that it is the file's last row.

        A label such as "total" may be only a remark, so the numbers must agree too. A row without a label counts only
        if it is the last, and its numbers are unlikely to agree by chance.
        """
        labelled = any(map(_SUMMARY.match, cells.values()))
        if not (self._rows and (labelled or last)):
            return False
        texts = [cells.get(name, "") for name in self._columns]
        values = list(map(_to_float, texts))
        if labelled and not any(map(math.isnan, values)):
            group = [total - before for total, before in zip(self._sums, self._sums_before_group, strict=True)]
            spans = (self._sums, self._rows), (group, self._rows - self._group_start)
            return any(_agree(texts, sums, rows, divisor) for sums, rows in spans if rows for divisor in (1, rows))
        if labelled:  # Some cells are not numbers, so it cannot be a row of data.
            return all(not text.strip() or _SUMMARY.match(text) for text in texts if math.isnan(_to_float(text)))
        by_chance = self._rows < 3 and all(value.is_integer() for value in values)
        conclusive = sum(terms > 1 for terms in self._terms) >= 3
        return conclusive and not by_chance and _agree(texts, self._sums, self._rows, 1)


def _agree(texts: list[str], sums: list[float], rows: int, divisor: int) -> bool:
    """Whether each cell equals its column's sum divided by `divisor`, allowing for the rounding of every saved cell."""
    for text, total in zip(texts, sums, strict=True):
        decimals = len(re.split("[.,]", text.strip() + ".")[1])
        rounding = 0.5 * 10.0**-decimals * (1 + rows / divisor) if decimals > 1 else 0.051 * decimals
        if not math.isclose(_to_float(text), total / divisor, abs_tol=rounding + 1e-9):
            return False
    return True


def _all_rows(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Cells:
    # Names and numbers are ASCII, so a note in a spreadsheet's own code page does no harm.
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    first, delimiter, names = _find_header(path, lines, columns, optional)

    reader = csv.reader((line + "\n" for line in lines[first:]), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            source = f"{path}, line {first + reader.line_num}"
            if not "".join(cells).strip() or cells[0].startswith("# "):  # Not "#N/A", which is a missing number.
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
