"""Prints scores as tables in a terminal."""

from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

SCORE_COLUMNS = {
    "success": ("success", ".1%"),
    "clean_success": ("clean", ".1%"),
    "spl": ("SPL", ".3f"),
    "sct": ("SCT", ".3f"),
}
"""For each score, the column's header and its number format."""
_EXTRA_COLUMNS = {
    "contacts_per_km": ("contacts/km", ".1f"),
    "mean_seconds": ("time, s", ".1f"),
    "mean_least_gap": ("least gap, m", ".2f"),
}
_PEOPLE_COLUMNS = {
    "touched_person": ("touched", ".1%"),
    "drove_into_person": ("drove into", ".1%"),
    "mean_least_person_gap": ("to people, m", ".2f"),
    "mean_seconds_near_person": ("near, s", ".1f"),
}


def new_table(first: str, *headers: str) -> Table:
    return Table(first, *(Column(header, justify="right", no_wrap=True) for header in headers), box=None)


def show(*things: Table | str) -> None:
    console = Console(width=220, markup=False, highlight=False)
    for thing in things:
        console.print(thing)


def print_scores(scores: dict[str, Any], seconds: float, decisions: int) -> None:
    """Print a row for each scene and one for all. `seconds` is the time that the driver took for `decisions` steps."""
    columns = SCORE_COLUMNS | _EXTRA_COLUMNS | ({} if scores["mean_least_person_gap"] is None else _PEOPLE_COLUMNS)
    forms = {name: form for name, (_, form) in columns.items()}
    table = new_table("scene", "episodes", "geodesic, m", *(header for header, _ in columns.values()))
    for row in [*scores["scenes"], {**scores, "scene": "all"}]:
        figures = (
            "-" if row[n] is None else format(row[n], form) for n, form in ({"mean_geodesic": ".1f"} | forms).items()
        )
        table.add_row(Text(row["scene"]), str(row["episodes"]), *figures)
    table.rows[-1].style = "bold"
    intervals = ("-".join(format(end, form) for end in scores["intervals"][name] or ()) for name, form in forms.items())
    table.add_row("95% interval", "", "", *intervals, style="dim")
    cost = f"; {1000 * seconds / decisions:.2f} ms a decision" if decisions else ""
    show(table, f"Protocol: {scores['protocol']}; conditions: {scores['conditions']}; robot: {scores['robot']}{cost}")
