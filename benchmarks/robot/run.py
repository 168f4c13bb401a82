"""A robot's decision in several installs, side by side: python benchmarks/robot/run.py NAME=COMMAND ...

Each COMMAND starts a Python that has a navol. All get the same 640 x 480 frames from generated buildings, and take
turns. The first is the one that the others are compared with.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from navol import Horizon, Robot, Rollout, Sensors
from navol.actors.drivers import ExpertDriver
from navol.evaluation.suites import draw
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import TRAINING_SEEDS, generate

STEPS, ROUNDS = 600, 5


def record(folder: Path) -> None:
    floors = (Floor(generate(seed), Robot().footprint) for seed in TRAINING_SEEDS)
    episodes = (draw(floor, 1, 0)[0] for floor in floors)
    rollout = Rollout(episodes, Robot(), Sensors(640, 480, depth=True), Horizon(), 1)
    expert = ExpertDriver(rollout)
    for step in range(STEPS):
        seen = rollout.observe()
        millimetres = (1000 * seen.depth[0]).astype(np.uint16)
        np.savez(folder / f"{step:04}", depth=millimetres, goal=seen.goal[0], pose=seen.pose[0], first=seen.first[0])
        rollout.advance(expert.plan(seen))


def main() -> None:
    commands = dict(argument.split("=", 1) for argument in sys.argv[1:])
    results = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder))
        for _ in range(1 + ROUNDS):
            for name, command in commands.items():
                line = [*shlex.split(command), Path(__file__).with_name("decide.py"), folder]
                results[name].append(json.loads(subprocess.check_output(line)))
    print("| | a decision | times faster | the slowest | ready after | memory |\n|---|---|---|---|---|---|")
    first = next(iter(results.values()))[1:]  # The first round may compile.
    for name, (_, *rounds) in results.items():
        figures = {key: median(result[key] for result in rounds) for key in rounds[0]}
        ratios = [theirs["mean"] / ours["mean"] for ours, theirs in zip(rounds, first, strict=True)]
        print(
            f"| {name} | {figures['mean'] * 1e3:.2f} ms | {median(ratios):.2f} "
            f"({min(ratios):.2f} to {max(ratios):.2f}) "
            f"| {figures['slowest'] * 1e3:.1f} ms | {figures['ready']:.2f} s | {figures['memory'] / 1e6:.0f} MB |"
        )


if __name__ == "__main__":
    main()
