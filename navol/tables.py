"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from navol.errors import NavolError, require

Cells = Iterator[tuple[dict[str, str], str]]
"""Each row's cells by their column, and where the row stands, for messages."""


def text_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Cells:
    """The header is the first line that names the first of `columns`. Other columns and empty rows are ignored."""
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
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    try:
        # Nobody groups the digits of coordinates, speeds or time stamps, so a comma within a cell is a decimal one.
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    require(math.isfinite(value), f"{source}: {column} is {cell!r}, which is not a number")
    return value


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
