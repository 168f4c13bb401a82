"""Model-predictive control: waypoints in, velocity commands out.

For each robot the waypoints become a reference that it can keep up with. The solver then fits the next commands to
that reference, within the velocity limits and through the robot's lagging response, and the first one is applied.
It starts from where the robot will be when that command reaches the base.
"""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.frames import frame_of, point_to_robot, wrap
from navol.robot import prediction as state
from navol.robot.dynamics import (
    ANGULAR_AXIS,
    BRAKING_TIME,
    DAMPING,
    LINEAR_AXIS,
    MAX_VELOCITY,
    MIN_VELOCITY,
    SPEEDING_LIMIT,
    SPEEDING_TIME,
    respond,
)
from navol.robot.mpc import REFERENCE_COLUMNS, SPEED, TURN_RATE, Problem, solve
from navol.robot.settings import Robot
from navol.types import Horizon, Plan

_LOOK_AHEAD = 1.4
"""The prediction horizon, in seconds."""
# Square roots of the cost's weights. Leaving the path risks contact, while falling behind only costs time.
_ALONG, _ACROSS, _HEADING = 3.5, 8.5, 1.5
_SPEED_EFFORT, _TURN_EFFORT = 0.25, 0.2
_SMOOTHING = 1.0
"""Without it a robot weaves if its delay is not known exactly, or if it responds faster than its settings say."""
_FULL_STRIDE = 0.93
"""Waypoints at this share of their spacing ask for top speed. A network's are always a little short of it."""
_ITERATIONS, _SWEEPS = 3, 25


class Tracker:
    def __init__(self, robot: Robot, horizon: Horizon) -> None:
        self._horizon = horizon
        self._axes = robot.axes
        self._axes[LINEAR_AXIS, MIN_VELOCITY] = 0.0  # Paths are followed forwards.
        steps = max(round(_LOOK_AHEAD / robot.period), 3)
        self._problem = Problem(
            models=np.stack([_linear_model(axis, robot, steps) for axis in self._axes]),
            limits=self._axes[:, MIN_VELOCITY:].copy(),
            weights=np.tile((_ALONG, _ACROSS, _HEADING), (steps, 1)),
            efforts=np.array([_SPEED_EFFORT, _TURN_EFFORT]),
            period=float(robot.period),
            lead=0.5,
            iterations=_ITERATIONS,
            sweeps=_SWEEPS,
            smoothing=_SMOOTHING,
        )

    def follow(self, plan: Plan, states: Floats) -> Floats:
        """Return commands (N, 2): the plan's own where it has them, and else commands that track its waypoints."""
        if plan.commands is not None and np.isfinite(plan.commands).all():
            return plan.commands
        tracked = self.track(plan.waypoints, states)
        return tracked if plan.commands is None else np.where(np.isfinite(plan.commands), plan.commands, tracked)

    def track(self, waypoints: Floats, states: Floats) -> Floats:
        """Commands (N, 2) for waypoints (N, H, 2), for robots that will be in `states` (N, 8) when those arrive."""
        horizon, waypoints = self._horizon, np.ascontiguousarray(waypoints, np.float64)
        paced = waypoints if horizon.paced else at_top_speed(waypoints, horizon.spacing)
        return _track(paced, states, self._problem, self._axes, horizon.spacing)


def _linear_model(axis: Floats, robot: Robot, steps: int) -> Floats:
    """The matrix from (commands..., velocity, acceleration) to the mean velocity in each coming period."""
    time, damping = (axis[SPEEDING_TIME] + axis[BRAKING_TIME]) / 2, axis[DAMPING]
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
    """Resample paths (N, H, 2) to one waypoint every `spacing` metres. Waypoints past a path's end stay at its end."""
    paced = np.empty_like(paths)
    for n in range(len(paths)):
        x, y = 0.0, 0.0
        index = 0
        for waypoint in paced[n]:
            left = spacing
            while left > 0 and index < paths.shape[1]:
                dx, dy = paths[n, index, 0] - x, paths[n, index, 1] - y
                length = math.hypot(dx, dy)
                share = left / max(length, left)
                x, y = x + share * dx, y + share * dy
                index += int(length <= left)
                left -= length
            waypoint[0], waypoint[1] = x, y
    return paced


@kernel
def _track(waypoints: Floats, states: Floats, problem: Problem, axes: Floats, spacing: float) -> Floats:
    models = problem.models
    period = problem.period
    steps = len(problem.weights)
    commands = np.empty((len(waypoints), 2))
    coasting = np.empty((2, steps))
    for n in range(len(waypoints)):
        velocity, acceleration = states[n, state.SPEED :], states[n, state.ACCELERATION :]
        for axis in range(2):
            for step in range(steps):
                from_velocity, from_acceleration = models[axis, step, steps], models[axis, step, steps + 1]
                coasting[axis, step] = from_velocity * velocity[axis] + from_acceleration * acceleration[axis]
        reference = _reference(waypoints[n], states[n], axes, spacing, period, steps)
        solution = np.concatenate((reference[:, SPEED], reference[:, TURN_RATE]))
        solve(problem, reference, coasting, solution, states[n, state.LAST_TURN_RATE])
        for axis in range(2):
            commands[n, axis] = solution[axis * steps]
    return commands


@kernel
def _along(waypoints: Floats, progress: float) -> tuple[float, float]:
    """Return the point at `progress` along a path, counted in waypoints. Progress 0 is the robot's position."""
    progress = min(progress, len(waypoints) - 1e-6)
    index = int(progress)
    share = progress - index
    x, y = (waypoints[index - 1, 0], waypoints[index - 1, 1]) if index else (0.0, 0.0)
    return x + share * (waypoints[index, 0] - x), y + share * (waypoints[index, 1] - y)


@kernel
def _nearest_progress(waypoints: Floats, x: float, y: float) -> float:
    """Return the progress at which a path stops coming nearer to a point."""
    progress, least = 0.0, math.hypot(x, y)
    while progress < len(waypoints):
        next_x, next_y = _along(waypoints, progress + 0.125)
        distance = math.hypot(next_x - x, next_y - y)
        if distance >= least:
            break
        progress, least = progress + 0.125, distance
    return progress


@kernel
def _reference(waypoints: Floats, start: Floats, axes: Floats, spacing: float, period: float, steps: int) -> Floats:
    """Return a reference trajectory (steps, 6): x, y, the path's direction, heading, speed and turn rate per period.

    It is in the frame of the state `start`. The reference point waits while the robot turns to face the path.
    """
    top_speed = axes[LINEAR_AXIS, MAX_VELOCITY]
    top_turn_rate = axes[ANGULAR_AXIS, MAX_VELOCITY]
    speeding_limit = axes[LINEAR_AXIS, SPEEDING_LIMIT]
    reference = np.empty((steps, REFERENCE_COLUMNS))
    start_x, start_y, start_yaw = start[state.X], start[state.Y], start[state.YAW]
    frame = frame_of(start_x, start_y, start_yaw)
    progress = _nearest_progress(waypoints, start_x, start_y)
    speed = max(start[state.SPEED], 0.0)
    heading = start_yaw
    # If the path is straight behind the robot, this makes it go on turning the way that it already turns.
    direction = start_yaw + 0.2 * start[state.TURN_RATE]
    x, y = _along(waypoints, progress)
    for step in range(steps):
        ahead_x, ahead_y = _along(waypoints, progress + 1.5)
        stride = math.hypot(ahead_x - x, ahead_y - y) / 1.5
        if stride > 0.02 * spacing:
            direction += wrap(math.atan2(ahead_y - y, ahead_x - x) - direction)
        turn_rate = min(max((direction - heading) / period, -top_turn_rate), top_turn_rate)
        heading += turn_rate * period
        aligned = max(1 - abs(direction - heading) / 0.6, 0.0)
        speed = min(top_speed * min(stride / spacing / _FULL_STRIDE, 1.0) * aligned, speed + speeding_limit * period)
        progress += speed * period / max(stride, 1e-6)
        x, y = _along(waypoints, progress)
        ahead, aside = point_to_robot(frame, x, y)
        reference[step] = ahead, aside, direction - start_yaw, heading - start_yaw, speed, turn_rate
    return reference
