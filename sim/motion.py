"""How N robots answer their commands: after a delay, through the bumper, by their response."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, body_gap, free_run
from navol.frames import wrap
from navol.grid import Grid, empty_grids, put
from navol.robot.bumper import speed_limit
from navol.robot.dynamics import LONGEST_DELAY, respond
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.simulator import Randomization


class Motion:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot, self._dt = robot, robot.period / robot.substeps
        self.poses, self.velocities, self.accelerations = (
            np.zeros((count, 3)),
            np.zeros((count, 2)),
            np.zeros((count, 2)),
        )
        self._axes, self._delays = np.tile(robot.axes, (count, 1, 1)), np.zeros(count, np.int64)
        self._commands = np.zeros((count, math.ceil(2 * LONGEST_DELAY / robot.period) + 2, 2))  # Newest first.
        self._distances = empty_grids(count)

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], randomization: Randomization) -> None:
        self.poses[slot] = pose
        put(self._distances, slot, floor.distances)
        self.velocities[slot] = self.accelerations[slot] = self._commands[slot] = 0.0
        self._axes[slot] = self._robot.axes_with(randomization.sluggishness, randomization.strength)
        self._delays[slot] = round((self._robot.delay + randomization.delay) / self._dt)

    def advance(self, commands: Floats, collide: bool) -> tuple[Floats, Bools]:
        """Go on for one period. Returns the velocities (S, N, 2) in its substeps, and who was stopped by contact."""
        robot, bumper = self._robot, self._robot.bumper
        self._commands[:, 1:], self._commands[:, 0] = self._commands[:, :-1], commands
        course = np.empty((robot.substeps, len(commands), 2))
        contacts = _advance(
            (self.poses, self.velocities, self.accelerations),
            self._commands,
            self._delays,
            self._axes,
            self._distances,
            robot.footprint.body,
            (bumper.stop_distance, bumper.slow_distance) if bumper else (0.0, 0.0),
            collide,
            self._dt,
            course,
        )
        return course, contacts


@kernel
def _advance(
    state: tuple[Floats, Floats, Floats],
    commands: Floats,
    delays: Array,
    axes: Floats,
    grids: list[Grid],
    body: Body,
    bumper: tuple[float, float],
    collide: bool,
    dt: float,
    course: Floats,
) -> Bools:
    (substeps, count, _), (stop_distance, slow_distance) = course.shape, bumper
    contacts = np.zeros(count, np.bool_)
    for n in range(count):
        distances, velocity, acceleration, (x, y, yaw) = grids[n], state[1][n], state[2][n], state[0][n]
        for substep in range(substeps):
            speed, turn_rate = commands[n, (delays[n] - substep + substeps - 1) // substeps]
            if slow_distance:
                run = free_run(distances, body, x, y, yaw, slow_distance)
                speed = min(speed, speed_limit(axes[n, 0, -1], run, stop_distance, slow_distance))
            velocity[0], acceleration[0] = respond(axes[n, 0], velocity[0], acceleration[0], speed, dt)
            velocity[1], acceleration[1] = respond(axes[n, 1], velocity[1], acceleration[1], turn_rate, dt)
            # A robot that was put down overlapping something may still move away from it.
            least = min(body_gap(distances, body, x, y, yaw), 0.0) if collide else -np.inf
            if body_gap(distances, body, x, y, yaw + velocity[1] * dt) < least - 1e-9:
                velocity[1], acceleration[1], contacts[n] = 0.0, 0.0, True
            yaw = wrap(yaw + velocity[1] * dt)
            dx, dy = velocity[0] * dt * math.cos(yaw), velocity[0] * dt * math.sin(yaw)
            if body_gap(distances, body, x + dx, y + dy, yaw) < least - 1e-9:
                velocity[0], acceleration[0], contacts[n] = 0.0, 0.0, True
            else:
                x, y = x + dx, y + dy
            course[substep, n] = velocity
        state[0][n] = x, y, yaw
    return contacts
