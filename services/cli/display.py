"""A run's progress: live on a terminal, and in plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from navol.services.metrics import Status, describe
from navol.text import say

_SECONDS_BETWEEN_LINES = 15.0


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep standard output for results, whatever a simulator's native code prints."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


class Display:
    def __init__(self) -> None:
        self._live = Live(console=Console(), auto_refresh=False, transient=True) if sys.stdout.isatty() else None
        self._printed = 0.0

    def show(self, status: Status) -> None:
        progress, seconds = status["progress"], status["seconds"]
        left = timedelta(seconds=round(seconds * (1 - progress) / progress)) if progress else "-"
        figures = describe(status) | {"time left": str(left)}
        if self._live:
            table = Table(*figures, box=None, header_style="dim")
            table.add_row(*figures.values(), style="bold")
            self._live.start()
            self._live.update(Group(table, ProgressBar(1, progress, width=72)), refresh=True)
        elif time.monotonic() - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            say(" | ".join(f"{name} {value}" for name, value in figures.items()))

    def close(self) -> None:
        if self._live:
            self._live.stop()
