"""The tracker's solver on the problem of NavDP and NavOL, beside CasADi with IPOPT."""

import math
import time

import numpy as np
from figures import row
from paper_mpc import EFFORTS, JUDGED, LIMIT, PERIOD, STEPS, WEIGHT, Ipopt

from navol import Horizon, Rollout, Sensors
from navol.actors.drivers import ExpertDriver
from navol.evaluation.suites import draw
from navol.robot.mpc import Problem, solve
from navol.robot.settings import PRESETS
from navol.scenes.floor import Floor


def mpc(floor: Floor) -> None:
    """On the paths that a robot is given along six episodes. IPOPT starts from its last solution, and ours afresh."""
    rollout = Rollout(iter(draw(floor, 6, 2)), PRESETS["dingo"], Sensors(), Horizon(12, 0.15), 1)
    expert, paths = ExpertDriver(rollout), []
    while rollout.active.any():
        plan = expert.plan(rollout.observe())
        paths.append(plan.waypoints[0, : len(JUDGED)])
        rollout.advance(plan)

    results = {}
    for name, solver in {"ours": _Ours(), "peer": Ipopt()}.items():
        solver(paths[0])
        began = time.perf_counter()
        solutions = [solver(path) for path in paths]
        results[name] = (time.perf_counter() - began) / len(paths), np.array(list(map(_cost, solutions, paths)))
    (ours, our_costs), (peer, peer_costs) = results.values()
    excess = our_costs / peer_costs - 1
    note = f"its cost is {excess.mean():+.2%} on average, over +2% in {(excess > 0.02).sum()} of {len(paths):,}"
    note += f", and {excess.max():+.1%} at worst"
    row("the paper's MPC", ours, "CasADi with IPOPT", peer, note)


def _cost(commands: np.ndarray, path: np.ndarray) -> float:
    speeds, turn_rates = commands.reshape(2, STEPS)
    assert speeds.min() > -1e-6 and np.abs(commands).max() < LIMIT + 1e-6
    places = (PERIOD * speeds * np.exp(1j * PERIOD * (turn_rates.cumsum() - turn_rates))).cumsum()
    errors = places[np.array(JUDGED) - 1] - path @ [1, 1j]
    return EFFORTS[0] * speeds @ speeds + EFFORTS[1] * turn_rates @ turn_rates + WEIGHT * (np.abs(errors) ** 2).sum()


class _Ours:
    def __init__(self) -> None:
        weights = np.zeros((STEPS, 3))
        weights[np.array(JUDGED) - 1, :2] = WEIGHT**0.5
        limits, instant = np.array([[0, LIMIT], [-LIMIT, LIMIT]]), np.stack([np.eye(STEPS)] * 2)
        self._problem = Problem(instant, limits, weights, np.sqrt(EFFORTS), PERIOD, 0.0, iterations=5, sweeps=20)
        self._reference, self._coasting = np.zeros((STEPS, 6)), np.zeros((2, STEPS))

    def __call__(self, path: np.ndarray) -> np.ndarray:
        """Like the tracker, it starts from a turn towards the path."""
        self._reference[2:12:3, :2] = path
        commands = np.repeat([LIMIT / 2, min(max(math.atan2(path[-1, 1], path[-1, 0]), -LIMIT), LIMIT)], STEPS)
        solve(self._problem, self._reference, self._coasting, commands, 0.0)
        return commands
