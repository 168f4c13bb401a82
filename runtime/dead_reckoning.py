"""A pose for a robot that has no odometry, from its commands and from how its goal moves in its own frame.

A goal stands still, so its two coordinates give the two unknowns of a step: how far the robot drove, and how far it
turned. Only with the goal abeam do those look alike, and the commands then decide.
"""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.frames import frame_of, point_to_robot, point_to_world
from navol.mapping.least_squares import Triple, observed, prior, solved
from navol.robot.settings import Robot
from navol.runtime.stops import SANE
from navol.types import Observation

_GOAL_ERROR = 0.002
"""Metres."""
_COMMAND_ERROR = 0.3
"""The share of its top speeds by which a robot may do other than it is told. It may have a tracker of its own."""
_JUMP = 0.15
"""Metres. A goal that moves by this much more than the robot can is a new one."""
_MOST_DOUBT = 3.0
"""Seconds. The pose is given up at half of this much of a goal that makes no sense, until that has been made up."""
_CHANGED_VIEW = 0.08
"""Metres by which most ranges must differ."""


class DeadReckoning:
    def __init__(self, robot: Robot, count: int, bins: int) -> None:
        self._tops, self._lags = np.array([robot.max_speed, robot.max_turn_rate]), np.array(robot.lags)
        self._poses, self._velocities = np.zeros((count, 3)), np.zeros((count, 2))
        self._goals, self._doubts = np.full((count, 2), np.nan), np.zeros(count)
        self._reckoned, self._carried = np.zeros((2, count), bool)
        self._ranges = np.full((count, bins), np.nan)

    def complete(self, observation: Observation, ranges: Floats) -> Observation:
        """The observation with odometry wherever it can be reckoned. `ranges` (N, bins) are what the last step showed.

        A robot's map begins anew when its pose changes from one source to the other.
        """
        lacking = ~np.full(len(self._poses), observation.odometry) & ("point" in observation.goal_kind)
        if not (lacking.any() or self._reckoned.any()):
            return observation
        first, goals = observation.first, np.where(lacking[:, None], observation.goal, np.nan)
        self._goals[first], self._velocities[first], self._doubts[first] = np.nan, 0.0, 0.0
        self._notice_carried_goals(goals, ranges)
        state, robot = (self._poses, self._velocities, self._goals), (self._tops, self._lags)
        explained = _advance(state, goals, np.full(goals.shape, observation.sent), robot, observation.elapsed)
        change = np.where(self._carried, _MOST_DOUBT, np.where(explained, -0.5, 1.0) * observation.elapsed)
        self._doubts = (self._doubts + change).clip(0, _MOST_DOUBT)
        reckoned = lacking & (self._doubts < _MOST_DOUBT / 2)
        switched, self._reckoned = reckoned != self._reckoned, reckoned
        chosen = reckoned[:, None]
        return observation.changed(
            pose=np.where(chosen, self._poses, observation.pose),
            velocity=np.where(chosen, self._velocities, observation.velocity),
            command=np.where(chosen, observation.sent, observation.command),
            odometry=observation.odometry | reckoned,
            first=first | switched,
        )

    def _notice_carried_goals(self, goals: Floats, ranges: Floats) -> None:
        """A goal that stays the same while the view changes is a direction to go in, and says nothing of the motion."""
        same = (goals == self._goals).all(1)
        fresh = same & np.isnan(self._ranges).all(1)
        self._ranges[~same], self._ranges[fresh] = np.nan, ranges[fresh].clip(max=SANE)
        seen = np.minimum(self._ranges, ranges) < SANE
        changed = np.abs(self._ranges - ranges.clip(max=SANE)) > _CHANGED_VIEW
        self._carried = same & (self._carried | ((changed & seen).sum(1) > seen.sum(1) / 2))


@kernel
def _advance(
    state: tuple[Floats, Floats, Floats], goals: Floats, commands: Floats, robot: tuple[Floats, Floats], seconds: float
) -> Bools:
    """Move the poses, velocities and last goals on by a step. Returns where the goal's motion could be the robot's."""
    (poses, velocities, last_goals), (tops, lags) = state, robot
    explained = np.ones(len(goals), np.bool_)
    for n in range(len(goals)):
        ahead, turn = seconds * (velocities[n] + (commands[n] - velocities[n]) * (1 - np.exp(-seconds / lags)))
        motion = ahead, ahead * turn / 2, turn
        if np.abs(goals[n]).sum() + np.abs(last_goals[n]).sum() < SANE:
            errors = _COMMAND_ERROR * tops * seconds
            fitted = _fit(motion, (errors[0], errors[1]), last_goals[n], goals[n])
            x, y = point_to_robot(frame_of(*fitted), last_goals[n, 0], last_goals[n, 1])
            missed = math.hypot(x - goals[n, 0], y - goals[n, 1]) + abs(fitted[1])
            beyond = max(abs(fitted[0]) - 1.5 * tops[0] * seconds, abs(fitted[2]) - 1.5 * tops[1] * seconds, 0.0)
            explained[n] = missed + beyond < _JUMP
            motion = fitted if explained[n] else motion
        poses[n, 0], poses[n, 1] = point_to_world(frame_of(poses[n, 0], poses[n, 1], poses[n, 2]), motion[0], motion[1])
        poses[n, 2] += motion[2]
        velocities[n, 0], velocities[n, 1], last_goals[n] = motion[0] / seconds, motion[2] / seconds, goals[n]
    return explained


@kernel
def _fit(expected: Triple, errors: tuple[float, float], before: Floats, after: Floats) -> Triple:
    """The step near the `expected` one that brings the goal from one place to the other, without sliding sideways."""
    motion = expected
    for _ in range(3):
        sideways = 0.0005 + 0.15 * abs(motion[0] * motion[2])
        equations = prior((expected[0], motion[0] * motion[2] / 2, expected[2]), (errors[0], sideways, errors[1]))
        # The later goal, placed by the step, must be the earlier one.
        x, y = point_to_world(frame_of(0.0, 0.0, motion[2]), after[0], after[1])
        equations = observed(equations, (1.0, 0.0, -y), before[0] - x - y * motion[2], _GOAL_ERROR**-2)
        equations = observed(equations, (0.0, 1.0, x), before[1] - y + x * motion[2], _GOAL_ERROR**-2)
        motion = solved(equations)[0]
    return motion
