"""`navol compare`: compares the scores of evaluations."""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro
from rich.text import Text

from navol.errors import require
from navol.evaluation.compare import compare, group_by_seed
from navol.services.cli.arguments import parse_arguments
from navol.services.cli.score_table import SCORE_COLUMNS, new_table, show
from navol.text import printable


@dataclass(frozen=True)
class Options:
    """Show evaluations side by side, with each one's difference from the first, paired by episode."""

    evaluations: tyro.conf.Positional[tuple[str, ...]]
    """Folders from `navol evaluate --out`. Those that differ only in --seed are pooled, as are those in NAME=A,B."""
    json: bool = False
    """Print one JSON object in place of the table."""


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "compare", arguments)
    require(len(options.evaluations) >= 2, "name two evaluations or more")
    named = [text.split("=", 1) for text in options.evaluations if "=" in text and not Path(text).exists()]
    require(len(dict(named)) in (0, len(options.evaluations)), "give every group a NAME= of its own, or none")
    groups = {name: [Path(folder) for folder in folders.split(",")] for name, folders in named}
    rows = compare(groups or group_by_seed([Path(text) for text in options.evaluations]))
    if options.json:
        print(json.dumps({"groups": rows}, indent=2))
        return 0
    table = new_table("", "seeds", *(header for header, _ in SCORE_COLUMNS.values()))
    for row in rows:
        table.add_row(
            Text(printable(row["name"])),
            str(row["seeds"]),
            *(format(row[name], form) for name, (_, form) in SCORE_COLUMNS.items()),
        )
        if row["changes"]:
            spans = ((row["changes"][name]["interval"], f"+{form}") for name, (_, form) in SCORE_COLUMNS.items())
            table.add_row(
                "  change", "", *(f"{low:{form}} to {high:{form}}" for (low, high), form in spans), style="dim"
            )
    show(table, f"{rows[0]['episodes']:,} episodes. Changes are from the first row, as 95% intervals.")
    return 0
