"""Simulates how N robots move: commands are delayed, limited by the bumper, and passed through the response model."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, body_gap, free_run
from navol.frames import wrap
from navol.grid import Grid, empty_grids, put
from navol.robot.bumper import speed_limit
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS, LONGEST_DELAY, MAX_VELOCITY, respond
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.simulator import Randomization


class Motion:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot, self._dt = robot, robot.period / robot.substeps
        self.poses = np.zeros((count, 3))
        self.velocities = np.zeros((count, 2))
        self.accelerations = np.zeros((count, 2))
        self._axes, self._delays = np.tile(robot.axes, (count, 1, 1)), np.zeros(count, np.int64)
        self._commands = np.zeros((count, math.ceil(2 * LONGEST_DELAY / robot.period) + 2, 2))  # Newest first.
        self._dead_bands = np.zeros((count, 2))
        self._distances = empty_grids(count)

    def reset(self, slot: int, floor: Floor, pose: tuple[float, float, float], randomization: Randomization) -> None:
        self.poses[slot] = pose
        put(self._distances, slot, floor.distances)
        self.velocities[slot] = self.accelerations[slot] = self._commands[slot] = 0.0
        self._axes[slot] = self._robot.axes_with(randomization.sluggishness, randomization.strength)
        self._delays[slot] = round((self._robot.delay + randomization.delay) / self._dt)
        self._dead_bands[slot] = randomization.dead_band

    def advance(self, commands: Floats, collide: bool) -> tuple[Floats, Bools]:
        """Simulate one period. Returns the velocities (S, N, 2) in its S substeps, and a contact flag per robot."""
        robot, bumper = self._robot, self._robot.bumper
        commands = np.where(np.abs(commands) < self._dead_bands, 0.0, commands)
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
    substeps, count, _ = course.shape
    stop_distance, slow_distance = bumper
    poses, velocities, accelerations = state
    contacts = np.zeros(count, np.bool_)
    for n in range(count):
        distances = grids[n]
        velocity = velocities[n]
        acceleration = accelerations[n]
        x, y, yaw = poses[n]
        linear, angular = axes[n, LINEAR_AXIS], axes[n, ANGULAR_AXIS]
        for substep in range(substeps):
            speed, turn_rate = commands[n, (delays[n] - substep + substeps - 1) // substeps]
            if slow_distance:
                run = free_run(distances, body, x, y, yaw, slow_distance)
                speed = min(speed, speed_limit(linear[MAX_VELOCITY], run, stop_distance, slow_distance))
            velocity[LINEAR_AXIS], acceleration[LINEAR_AXIS] = respond(
                linear, velocity[LINEAR_AXIS], acceleration[LINEAR_AXIS], speed, dt
            )
            velocity[ANGULAR_AXIS], acceleration[ANGULAR_AXIS] = respond(
                angular, velocity[ANGULAR_AXIS], acceleration[ANGULAR_AXIS], turn_rate, dt
            )
            # A robot that starts in collision may still move out of it.
            least = min(body_gap(distances, body, x, y, yaw), 0.0) if collide else -np.inf
            if body_gap(distances, body, x, y, yaw + velocity[ANGULAR_AXIS] * dt) < least - 1e-9:
                velocity[ANGULAR_AXIS] = acceleration[ANGULAR_AXIS] = 0.0
                contacts[n] = True
            yaw = wrap(yaw + velocity[ANGULAR_AXIS] * dt)
            dx, dy = velocity[LINEAR_AXIS] * dt * math.cos(yaw), velocity[LINEAR_AXIS] * dt * math.sin(yaw)
            if body_gap(distances, body, x + dx, y + dy, yaw) < least - 1e-9:
                velocity[LINEAR_AXIS] = acceleration[LINEAR_AXIS] = 0.0
                contacts[n] = True
            else:
                x, y = x + dx, y + dy
            course[substep, n] = velocity
        poses[n] = x, y, yaw
    return contacts
