"""The tracker of NavDP and NavOL, in CasADi with IPOPT as they have it.

A unicycle by forward Euler, over 15 steps of 0.1 s, with speeds of 0 to 0.5 m/s and turns of up to 0.5 rad/s. The cost
is 0.02 v² + 0.15 w² at each step, and 10 times the squared distance from the path at every third.
"""

import casadi
import numpy as np

STEPS, PERIOD, LIMIT, EFFORTS, WEIGHT = 15, 0.1, 0.5, (0.02, 0.15), 10.0
JUDGED = (3, 6, 9, 12)


class Ipopt:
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
