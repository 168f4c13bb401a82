"""The tracker's solver on the problem of NavDP and NavOL, beside CasADi with IPOPT.

A unicycle by forward Euler, over 15 steps of 0.1 s, with speeds of 0 to 0.5 m/s and turns of up to 0.5 rad/s. The cost
is 0.02 v² + 0.15 w² at each step, and 10 times the squared distance from the path at every third.
"""

import math
import time

import casadi
import numpy as np
from figures import row

from navol import Horizon, Rollout, Sensors
from navol.actors.drivers import ExpertDriver
from navol.evaluation.suites import draw
from navol.robot.mpc import Problem, solve
from navol.robot.settings import PRESETS
from navol.scenes.floor import Floor

STEPS, PERIOD, LIMIT, EFFORTS, WEIGHT = 15, 0.1, 0.5, (0.02, 0.15), 10.0
JUDGED = (3, 6, 9, 12)


def mpc(floor: Floor) -> None:
    """On the paths that a robot is given along six episodes. IPOPT starts from its last solution, and ours afresh."""
    rollout = Rollout(iter(draw(floor, 6, 2)), PRESETS["dingo"], Sensors(), Horizon(12, 0.15), 1)
    expert, paths = ExpertDriver(rollout), []
    while rollout.active.any():
        plan = expert.plan(rollout.observe())
        paths.append(plan.waypoints[0, : len(JUDGED)])
        rollout.advance(plan)

    results = {}
    for name, solver in {"ours": _Ours(), "peer": _Ipopt()}.items():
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


class _Ipopt:
    def __init__(self) -> None:
        self._opti = opti = casadi.Opti()
        states, self._commands, self._path = opti.variable(STEPS + 1, 3), opti.variable(STEPS, 2), opti.parameter(4, 2)
        speeds, turn_rates, headings = self._commands[:, 0], self._commands[:, 1], states[:-1, 2]
        rates = casadi.horzcat(speeds * casadi.cos(headings), speeds * casadi.sin(headings), turn_rates)
        opti.subject_to([states[0, :] == 0, states[1:, :] == states[:-1, :] + PERIOD * rates])
        opti.subject_to([opti.bounded(0, speeds, LIMIT), opti.bounded(-LIMIT, turn_rates, LIMIT)])
        effort = EFFORTS[0] * casadi.sumsqr(speeds) + EFFORTS[1] * casadi.sumsqr(turn_rates)
        opti.minimize(effort + WEIGHT * casadi.sumsqr(states[list(JUDGED), :2] - self._path))
        tolerances = {"max_iter": 100, "acceptable_tol": 1e-8, "acceptable_obj_change_tol": 1e-6}
        opti.solver("ipopt", {"print_time": False}, tolerances | {"print_level": 0, "sb": "yes"})

    def __call__(self, path: np.ndarray) -> np.ndarray:
        self._opti.set_value(self._path, path)
        solution = self._opti.solve()
        self._opti.set_initial(self._opti.x, solution.value(self._opti.x))
        return solution.value(self._commands).T.ravel()
