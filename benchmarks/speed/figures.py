"""Timing, and the rows of the table."""

import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable

NAVOL = [sys.executable, "-P", "-m", "navol"]


def seconds(function: Callable[[], object], repeat: int = 7) -> float:
    """The median, after one call to warm up."""
    return statistics.median(timeit.repeat(function, number=1, repeat=repeat + 1)[1:])


def command(*arguments: object) -> float:
    """Seconds that `navol` takes, from the shell's side."""
    began = time.perf_counter()
    subprocess.run([*NAVOL, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def duration(value: float) -> str:
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value:,.0f} s" if value >= 100 else f"{value * scale:.3g} {unit}"


def row(what: str, ours: float, baseline: str, theirs: float, note: str = "") -> None:
    """Both are seconds for the same work."""
    speed = f"{theirs / ours:,.0f}x" if theirs > 20 * ours else f"{theirs / ours:.2f}x"
    cells(what, duration(ours), f"{baseline}: {duration(theirs)}", speed + f"; {note}" * bool(note))


def cells(*texts: str) -> None:
    print(f"| {' | '.join(texts)} |", flush=True)
