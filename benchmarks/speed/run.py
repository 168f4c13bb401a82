"""Time navol beside its peers and baselines, and print a table. Nothing else should run meanwhile."""

import os
import tempfile
from pathlib import Path
from typing import Literal, get_args

import interfaces
import rollouts
import torch
import training
import tyro
from figures import cells
from mpc import mpc
from traffic import traffic

from navol import Footprint
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.scenes.readers.files import read_scene

Part = Literal["rollouts", "mpc", "decisions", "commands", "environments", "rates", "five-minutes", "traffic"]
_UNTUNED_SEED = 7777
"""Of a building that is in neither training, validation nor the benchmark."""


def main(scenes: Path | None = None, only: tuple[Part, ...] = get_args(Part)) -> None:
    """Args:
    scenes: The folder of the suite `real`. Without it, a generated building stands in.
    only: The parts to run.
    """
    torch.set_num_threads(1)
    names = ("small_house", "hospital") if scenes else ()
    real = [Floor(read_scene(scenes / name / f"{name}.glb"), Footprint()) for name in names]
    unseen = Floor(generate(_UNTUNED_SEED), Footprint())
    cells("", "navol", "peer or baseline", "navol's speed against it")
    print("|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, os.environ["XDG_CACHE_HOME"] = Path(scratch), scratch
        if "rollouts" in only:
            for size in ((80, 32), (256, 100)):
                rollouts.simulation([*real, unseen][0], *size)
            for floor in real or [unseen]:
                rollouts.field(floor)
                for starts in (4, 1):
                    rollouts.labels(floor, starts)
        if "mpc" in only:
            mpc(unseen)
        if "decisions" in only:
            interfaces.decisions(unseen)
        if "commands" in only:
            interfaces.fetching(folder)
            interfaces.exporting(folder)
            interfaces.buildings([*real, unseen][0], folder)
            interfaces.identifying(unseen, folder)
        if "environments" in only:
            interfaces.environments()
            training.sizes(folder)
        if "rates" in only:
            training.rates(folder)
        if "five-minutes" in only:
            training.five_minutes(folder)
        if "traffic" in only:
            traffic(folder)()


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
