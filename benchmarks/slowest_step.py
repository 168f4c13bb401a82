"""The slowest steps of `Navigator` on one core, in the situations that give it most to do.

python benchmarks/slowest_step.py
"""

import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from navol import Navigator
from navol.frames import to_robot
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.scenes.floor import Floor
from navol.scenes.solids import Solid, solids_to_scene
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors

ROBOTS = {
    "standard": PRESETS["standard"],
    "turtlebot4": PRESETS["turtlebot4"],
    "jackal": PRESETS["jackal"],
    "cart": replace(load_robot(Path(__file__).with_name("cart.yaml")), max_reverse_speed=0.2),
}
SIDE, SECONDS = 44.0, 400


def hall(rng: np.random.Generator) -> list[Solid]:
    """A walled square that fills the robot's map, with 500 things in it."""
    solids = [Solid(0, 0, 0, SIDE + 6, SIDE + 6, -0.1, 0)]
    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        solids.append(Solid(x * SIDE / 2, y * SIDE / 2, 0, 0.2 if x else SIDE, 0.2 if y else SIDE, 0, 2))
    for x, y, yaw, length in rng.uniform((-SIDE / 2, -SIDE / 2, 0, 0.2), (SIDE / 2, SIDE / 2, 3, 2), (500, 4)):
        if np.hypot(x, y) > 2:
            solids.append(Solid(x, y, yaw, length, 0.3, 0, 1.5))
    return solids


def step_times(robot: Robot) -> np.ndarray:
    """Milliseconds for each step.

    The robot is first carried all over the hall, so that its map is full. Its goal then lies outside the walls.
    """
    floor, everyone = Floor(solids_to_scene("hall", hall(np.random.default_rng(0))), robot.footprint), np.ones(1, bool)
    simulator = EmbeddedSimulator(robot, Sensors(640, 480, depth=True, lidar=True), 1)
    navigator, times = Navigator.load("pretrained", robot=robot), []
    places = np.linspace(-16, 16, 9)
    tour = [(x, y, yaw) for x in places for y in places for yaw in np.arange(0, 6, 1.2)] + [(0.0, 0.0, 0.0)]
    for step in range(len(tour) + round(SECONDS / robot.period)):
        if step < len(tour):
            simulator.reset(0, floor, tour[step], robot.mount)
        frames = simulator.observe(everyone)
        given = {
            "depth": None if frames.depth is None else frames.depth[0],
            "ranges": robot.lidar.to_ranges(np.concatenate(frames.others, axis=1))[0] if robot.lidar else None,
            "goal": to_robot(simulator.poses, np.array([[SIDE / 2 + 2, 3.0]]))[0],
        }
        began = time.process_time()
        decision = navigator.step(pose=simulator.poses[0], **given)
        times.append(1000 * (time.process_time() - began))
        simulator.step(np.array([decision.command]))
    return np.array(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| robot | steps | median | 99th percentile | slowest |\n|---|---|---|---|---|")
    for name, robot in ROBOTS.items():
        times = step_times(robot)
        print(
            f"| `{name}` | {len(times):,} |",
            " | ".join(f"{t:.1f} ms" for t in np.percentile(times, [50, 99, 100])),
            "|",
        )
