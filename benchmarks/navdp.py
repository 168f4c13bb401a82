"""A `navdp` decision beside a stock-torch one: python benchmarks/navdp.py POLICY [cpu|cuda] [ROUNDS]

One robot, one thread, frames of 640 x 360 from a generated building, 16 candidates. The contenders take turns.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch
from navdp_stock import StockNavdp

from navol.actors.curriculum import training_episodes
from navol.actors.drivers import ExpertDriver
from navol.actors.rollout import Rollout
from navol.policy.checkpoint import Checkpoint
from navol.policy.torch_engine import TorchEngine
from navol.robot.camera import MountRange
from navol.runtime.driver import PolicyDriver
from navol.types import Plan, Sensors


def main(path: str, device: str = "cpu", rounds: str = "5") -> None:
    torch.set_num_threads(1)
    policy = Checkpoint.load(Path(path))

    def driver(steps: int, seed: int) -> PolicyDriver:
        adapted = policy.adapted(settings={"denoising_steps": steps, "clip_goal": False})
        return PolicyDriver(TorchEngine(adapted, device), 1, seed, always_plan=True)

    drivers = {"navol": driver(10, 0), "navol, 3 steps": driver(3, 1), "navol, other noise": driver(10, 2)}
    model, generator = drivers["navol"].engine.model, torch.Generator().manual_seed(0)
    stock = StockNavdp({name: torch.tensor(w, device=device) for name, w in policy.weights.items()}, model.settings)
    episodes = training_episodes([], model.robot, MountRange((0, 0), (0, 0)), np.random.default_rng(0))
    rollout = Rollout(episodes, model.robot, Sensors(640, 360, depth=True, colour=True), model.horizon, 1)
    expert, seconds, plans = ExpertDriver(rollout), defaultdict(list), defaultdict(list)
    for _ in range(1 + int(rounds)):
        observation = rollout.observe()
        noises = torch.randn((10, model.settings.candidates, 24, 3), generator=generator)
        start = time.perf_counter()
        stock.remember(torch.tensor(observation.rgb, device=device))
        inputs = (torch.tensor(observation.depth), torch.tensor([*observation.goal[0], 0]).float(), noises)
        outputs = stock.decide(*(tensor.to(device) for tensor in inputs))
        plans["stock"].append(Plan.best_of(*(tensor[None].cpu().numpy() for tensor in outputs)))
        seconds["stock"].append(time.perf_counter() - start)
        for name, contender in drivers.items():
            start = time.perf_counter()
            plans[name].append(contender.plan(observation))
            seconds[name].append(time.perf_counter() - start)
        rollout.advance(expert.plan(observation))

    for name in ("stock", "navol", "navol, 3 steps"):  # The first round is left out, as it warms up.
        ratios = np.divide(seconds["stock"], seconds[name])[1:]
        print(
            f"{name:<15}{median(seconds[name][1:]):8.3f} s a decision, {median(ratios):.2f}x "
            f"({ratios.min():.2f} to {ratios.max():.2f})"
        )
    for field in ("candidates", "scores"):
        ours, theirs = (np.array([getattr(plan, field) for plan in plans[name]]) for name in ("navol", "stock"))
        print(f"Largest difference from stock in the {field}: {np.abs(ours - theirs).max():.1e}")
    print("Metres from the ten-step sampler's waypoints, on average:")
    for name in ("navol, 3 steps", "navol, other noise"):
        pairs = list(zip(plans[name], plans["navol"], strict=True))
        chosen = fmean(distance(a.waypoints, b.waypoints) for a, b in pairs)
        centre = fmean(distance(a.candidates.mean(1), b.candidates.mean(1)) for a, b in pairs)
        print(f"  {name:<20}{chosen:.3f} for the chosen path, {centre:.3f} for the mean of the candidates")


def distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(first - second, axis=-1).mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
