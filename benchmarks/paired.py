"""Compare two evaluations of the same episodes: python benchmarks/paired.py BEFORE AFTER

Each is a folder that `navol evaluate --out` wrote.
"""

import csv
import sys
from pathlib import Path
from statistics import fmean

from navol.evaluation.scores import RATES, WEIGHTED, mean_interval


def read(folder: str) -> list[dict[str, str]]:
    with (Path(folder) / "outcomes.csv").open() as file:
        return list(csv.DictReader(file))


before, after = map(read, sys.argv[1:])
if [(row["scene"], row["geodesic"]) for row in before] != [(row["scene"], row["geodesic"]) for row in after]:
    sys.exit("the two evaluations are not of the same episodes")
for name in RATES + WEIGHTED:
    old, new = ([float(row[name]) for row in rows] for rows in (before, after))
    low, high = mean_interval([b - a for a, b in zip(old, new, strict=True)])
    print(f"{name:<14}{fmean(old):.3f} -> {fmean(new):.3f}   change, 95% interval: {low:+.3f} to {high:+.3f}")
