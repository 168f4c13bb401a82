"""Model-predictive control: waypoints in, velocity commands out.

For each robot the waypoints become a reference that it can keep up with. The solver then fits the next commands to
that reference, within the velocity limits and through the robot's lagging response, and the first one is applied.
"""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.frames import wrap
from navol.robot.dynamics import respond
from navol.robot.mpc import Problem, solve
from navol.robot.settings import Robot
from navol.types import Horizon, Plan

_LOOK_AHEAD = 1.4
"""Seconds."""
# Square roots of the cost's weights. Leaving the path risks contact, while falling behind only costs time.
_ALONG, _ACROSS, _HEADING = 2.5, 9.0, 1.0
_SPEED_EFFORT, _TURN_EFFORT = 0.25, 0.15
_ITERATIONS, _SWEEPS = 3, 25


class Tracker:
    """Tracks the plans of `count` robots."""

    def __init__(self, robot: Robot, horizon: Horizon, count: int) -> None:
        self._robot, self._horizon, self._axes = robot, horizon, robot.axes
        steps = max(round(_LOOK_AHEAD / robot.period), 3)
        self._problem = Problem(
            models=np.stack([_linear_model(axis, robot, steps) for axis in self._axes]),
            limits=self._axes[:, -2:].copy(),
            weights=np.tile((_ALONG, _ACROSS, _HEADING), (steps, 1)),
            efforts=np.array([_SPEED_EFFORT, _TURN_EFFORT]),
            period=float(robot.period),
            lead=0.5,
            iterations=_ITERATIONS,
            sweeps=_SWEEPS,
        )
        self._accelerations = np.zeros((count, 2))  # No sensor gives these: they follow from the commands.

    def follow(self, plan: Plan, velocities: Floats, first: Bools) -> Floats:
        """Commands (N, 2): the plan's own where it has any, and else those that track it."""
        if plan.commands is not None and np.isfinite(plan.commands).all():
            return plan.commands
        tracked = self.track(plan.waypoints, velocities, first)
        return tracked if plan.commands is None else np.where(np.isfinite(plan.commands), plan.commands, tracked)

    def track(self, waypoints: Floats, velocities: Floats, first: Bools) -> Floats:
        """Commands (N, 2) for waypoints (N, H, 2) in each robot's frame. `first` marks a new episode."""
        self._accelerations[first] = 0.0
        robot, waypoints = self._robot, np.ascontiguousarray(waypoints, np.float64)
        return _track(
            waypoints if self._horizon.paced else at_top_speed(waypoints, self._horizon.spacing),
            np.ascontiguousarray(velocities, np.float64),
            self._accelerations,
            self._problem,
            self._axes,
            self._horizon.spacing,
            robot.substeps,
            robot.command_levels or (0, 0),
        )


def _linear_model(axis: Floats, robot: Robot, steps: int) -> Floats:
    """The matrix from (commands..., velocity, acceleration) to the mean velocity in each coming period."""
    time, damping = (axis[0] + axis[1]) / 2, axis[2]
    unbounded = np.array([time, time, damping, np.inf, np.inf, -np.inf, np.inf])
    model = np.zeros((steps, steps + 2))
    for column, (*commands, velocity, acceleration) in enumerate(np.eye(steps + 2)):
        for step in np.arange(steps).repeat(robot.substeps):
            dt = robot.period / robot.substeps
            velocity, acceleration = respond(unbounded, velocity, acceleration, commands[step], dt)
            model[step, column] += velocity / robot.substeps
    return model


@kernel
def at_top_speed(paths: Floats, spacing: float) -> Floats:
    """The same paths (N, H, 2) with a waypoint at every `spacing` metres along them, resting at their ends."""
    paced = np.empty_like(paths)
    for n in range(len(paths)):
        x, y, index = 0.0, 0.0, 0
        for waypoint in paced[n]:
            left = spacing
            while left > 0 and index < paths.shape[1]:
                dx, dy = paths[n, index, 0] - x, paths[n, index, 1] - y
                length = math.hypot(dx, dy)
                share = left / max(length, left)
                x, y, index, left = x + share * dx, y + share * dy, index + int(length <= left), left - length
            waypoint[0], waypoint[1] = x, y
    return paced


@kernel
def _track(
    waypoints: Floats,
    velocities: Floats,
    accelerations: Floats,
    problem: Problem,
    axes: Floats,
    spacing: float,
    substeps: int,
    levels: tuple[int, int],
) -> Floats:
    models, period, steps = problem.models, problem.period, len(problem.weights)
    commands = np.empty((len(waypoints), 2))
    coasting = np.empty((2, steps))
    for n in range(len(waypoints)):
        for axis in range(2):
            for step in range(steps):
                from_velocity, from_acceleration = models[axis, step, steps], models[axis, step, steps + 1]
                coasting[axis, step] = from_velocity * velocities[n, axis] + from_acceleration * accelerations[n, axis]
        reference = _reference(waypoints[n], velocities[n], axes, spacing, period, steps)
        solution = np.concatenate((reference[:, 4], reference[:, 5]))
        solve(problem, reference, coasting, solution)
        for axis in range(2):
            commands[n, axis] = solution[axis * steps]
            if levels[axis]:
                lowest, interval = axes[axis, -2], (axes[axis, -1] - axes[axis, -2]) / (levels[axis] - 1)
                commands[n, axis] = lowest + interval * round((commands[n, axis] - lowest) / interval)
            velocity, acceleration = velocities[n, axis], accelerations[n, axis]
            for _ in range(substeps):
                velocity, acceleration = respond(
                    axes[axis], velocity, acceleration, commands[n, axis], period / substeps
                )
            accelerations[n, axis] = acceleration
    return commands


@kernel
def _along(waypoints: Floats, progress: float) -> tuple[float, float]:
    """The point `progress` waypoints down the path, which begins at the robot."""
    progress = min(progress, len(waypoints) - 1e-6)
    index = int(progress)
    share = progress - index
    x, y = (waypoints[index - 1, 0], waypoints[index - 1, 1]) if index else (0.0, 0.0)
    return x + share * (waypoints[index, 0] - x), y + share * (waypoints[index, 1] - y)


@kernel
def _reference(waypoints: Floats, velocity: Floats, axes: Floats, spacing: float, period: float, steps: int) -> Floats:
    """For each period: x, y, the path's direction, heading, speed and turn rate. It waits while the robot turns."""
    top_speed, top_turn_rate, speeding_limit = axes[0, -1], axes[1, -1], axes[0, 3]
    reference = np.empty((steps, 6))
    progress, speed, heading = 0.0, velocity[0], 0.0
    direction = 0.2 * velocity[1]  # A path dead astern is turned to on the side that the robot already turns to.
    x = y = 0.0
    for step in range(steps):
        ahead_x, ahead_y = _along(waypoints, progress + 1.5)
        stride = math.hypot(ahead_x - x, ahead_y - y) / 1.5
        if stride > 0.02 * spacing:
            direction += wrap(math.atan2(ahead_y - y, ahead_x - x) - direction)
        turn_rate = min(max((direction - heading) / period, -top_turn_rate), top_turn_rate)
        heading += turn_rate * period
        aligned = max(1 - abs(direction - heading) / 0.6, 0.0)
        speed = min(top_speed * min(stride / spacing, 1.0) * aligned, speed + 0.6 * speeding_limit * period)
        progress += speed * period / max(stride, 1e-6)
        x, y = _along(waypoints, progress)
        reference[step] = x, y, direction, heading, speed, turn_rate
    return reference
