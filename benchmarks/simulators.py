"""The two simulators side by side on the CPU: .venv-isaac/bin/python benchmarks/simulators.py SCENE"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from navol.actors.backend import Backend
from navol.evaluation.suites import draw
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.readers.files import read_scene
from navol.types import Sensors

ROBOTS, STEPS = 16, 25

torch.set_num_threads(1)
robot, rates = Robot(), []
episodes = draw(Floor(read_scene(Path(sys.argv[1])), robot.footprint), ROBOTS, 0)
commands = np.random.default_rng(0).uniform([0, -1], [0.8, 1], (STEPS, ROBOTS, 2))
for backend in (Backend("embedded"), Backend("isaac")):
    simulator = backend.new_simulator(robot, Sensors(64, 64, depth=True, colour=True), ROBOTS)
    for slot, episode in enumerate(episodes):
        simulator.reset(slot, episode.floor, episode.start, robot.mount)
    clock = []
    for command in commands:
        clock.append(time.perf_counter())
        simulator.step(command)
        clock.append(time.perf_counter())
        simulator.observe(np.ones(ROBOTS, bool))
    moving, looking = np.diff([*clock, time.perf_counter()]).reshape(-1, 2)[5:].mean(0)  # The first steps load.
    rates.append(ROBOTS / (moving + looking))
    print(
        f"{backend.simulator}: {rates[-1]:,.0f} decisions/s; {1e3 * moving:.1f} ms to move, {1e3 * looking:.1f} to draw"
    )
print(f"{rates[0] / rates[1]:.1f}x")
