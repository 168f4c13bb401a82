"""Compare two policies episode by episode: python benchmarks/paired.py --before FOLDER... --after FOLDER...

Each folder is one that `navol evaluate --out` wrote. Several, from different seeds, are averaged for each episode.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np

from navol.evaluation.scores import RATES, WEIGHTED, mean_interval


def read(folder: Path) -> list[dict[str, str]]:
    with (folder / "outcomes.csv").open() as file:
        return list(csv.DictReader(file))


parser = argparse.ArgumentParser(description=__doc__)
for side in ("--before", "--after"):
    parser.add_argument(side, type=Path, nargs="+", required=True)
before, after = ([read(folder) for folder in folders] for folders in vars(parser.parse_args()).values())
if len({tuple((row["scene"], row["geodesic"]) for row in rows) for rows in before + after}) > 1:
    sys.exit("the evaluations are not of the same episodes")
for name in RATES + WEIGHTED:
    old, new = (np.mean([[float(row[name]) for row in rows] for rows in side], axis=0) for side in (before, after))
    low, high = mean_interval(new - old)
    print(f"{name:<14}{old.mean():.3f} -> {new.mean():.3f}   change, 95% interval: {low:+.3f} to {high:+.3f}")
