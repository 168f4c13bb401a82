"""The CUDA planner, the policy and the learner, each beside one CPU core: `make test-gpu` runs it."""

import math
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import skfmm
import torch
from numba import cuda

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.eikonal import march
from navol.evaluation.suites import draw
from navol.grid import Grid
from navol.learner.group import Group
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.planner.cuda_grids import Arena
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.routing import to_slowness
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate


def seconds(function: Callable[[], object], setup: Callable[[], object] = lambda: None) -> float:
    return min(timeit.repeat(lambda: (function(), cuda.synchronize()), setup, number=1, repeat=4))


def fields(count: int = 256, side: int = 400) -> None:
    """Generated buildings, each drawn out or in to fill the grid."""
    problems = []
    for seed in range(1, math.ceil(count / 16) + 1):
        floor = Floor(generate(seed), Robot().footprint)
        rows, columns = (np.arange(side) * size // side for size in floor.clearance.values.shape)
        slowness = to_slowness(Grid(floor.clearance.values[np.ix_(rows, columns)], 0.0, 0.0, 0.05), 0.2, 0.125)
        for episode in draw(floor, min(count, 16), seed):
            node = (np.array(episode.goal) - floor.clearance[1:3]) / 0.05 * side / floor.clearance.values.shape
            problems.append((slowness, node.round().astype(int)))
    arena = Arena(count * side * side)
    places, goals = [arena.upload(slowness) for slowness, _ in problems], np.array([0.05 * n for _, n in problems])
    unsolved = cuda.to_device(arena.values.copy_to_host())
    on_gpu = seconds(lambda: arena.solve(places, goals), lambda: arena.values.copy_to_device(unsolved))

    on_cpu = peer = worst = 0.0
    for (slowness, node), goal, place in zip(problems, goals, places, strict=True):
        source = np.ma.array(np.ones((side, side)), mask=np.isinf(slowness.values))
        source[tuple(node)] = 0
        speed = 1 / slowness.values.astype(float).clip(max=1e6)
        peer += timeit.timeit(partial(skfmm.travel_time, source, speed, dx=0.05, order=1), number=1)
        solve = partial(march, slowness, *goal, math.inf, *goal)
        expected, found = solve().values, arena.download(place).values
        on_cpu += timeit.timeit(solve, number=1)
        far = np.isfinite(expected) & (expected > 0.5)
        worst = max(worst, np.abs(found[far] / expected[far] - 1).max(initial=0))
    print(
        f"{count} fields of {side} x {side}: {1e3 * on_gpu:.1f} ms, {peer / on_gpu:.0f}x scikit-fmm and "
        f"{on_cpu / on_gpu:.0f}x the CPU's solver, from which they differ by {worst:.3%} at most"
    )


def training(gpu: bool, robots: int = 256, batch: int = 4096) -> None:
    policy = Checkpoint.untrained(Description("compact", {}, Robot()), 0)
    collector = Collector(RolloutSettings(robots, 64, policy_share=0), policy, [], Backend(gpu=gpu), 0, 0)
    collector.collect()
    rows, report = collector.collect()
    parts = ", ".join(f"{part} {1e6 * spent / report.steps:.0f}" for part, spent in report.seconds.items())
    learner = Learner(LearnerSettings(batch_size=batch), LearnerState(policy), 0, Group(gpu=gpu))
    rate = len(rows) / seconds(lambda: learner.learn(rows, 0))
    print(f"{'GPU' if gpu else 'CPU'}: microseconds for a labelled step: {parts}; {rate:,.0f} samples learnt a second")


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(torch.cuda.get_device_name())
    fields()
    training(gpu=False)
    training(gpu=True)
