"""Takes over from the policy while someone may cross its path: a sampling MPC over two-stage command sequences.

Each sequence is driven through the robot's response, over its map, and among people who keep their velocities. It
costs what is left of the route, and the risk of a touch, which allows for an error that grows with time.
"""

import math
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body, point_gap
from navol.eikonal import cost_at
from navol.frames import frame_of, point_to_robot, point_to_world
from navol.grid import Grid, empty_grids, sample
from navol.mapping.cells import CELL, UNKNOWN, Cells, state_at
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.robot import prediction as state
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS, MAX_VELOCITY, RATE, respond
from navol.robot.routing import slowness
from navol.robot.settings import Robot
from navol.runtime.steering import Orders
from navol.types import PERSON_RADIUS, Horizon, Observation, Plan

WAITING = "waiting"
_STEPS, _DT = 15, 0.2
_FIRST_STAGE, _TURN_STAGE = 4, 9
"""The steps at which the second command takes over, and at which its turn ends."""
_SPEEDS = np.array([(first, then) for first in (0, 0.3, 0.65, 1) for then in (0, 0.5, 1)])
_TURNS = np.array([(first, then) for first in (0, 0.2, -0.2, 0.5, -0.5, 1, -1) for then in (0, 0.35, -0.35, 1, -1)])
"""The two commands of each axis, as shares of its limit. The first sequence stands still."""
_MILESTONES = {4: 0.25, 9: 0.25, 14: 0.5}
_WEIGHTS = np.array([_MILESTONES.get(step, 0.0) for step in range(_STEPS)])
"""Of the cost-to-go after each step. It is read a little ahead of the robot, so that facing the right way counts."""
_AHEAD = 0.15
_RISK, _FORESIGHT, _DRIVING_RISK = 30.0, 1.5, 0.7
"""Metres of detour that a second of touching is worth, the seconds in which that fades, and how much more it is worth
when the robot is driving at that person.
"""
_CROWDING, _POLITE_GAP = 1.0, 0.5
_WALL, _UNKNOWN, _SWERVE = 3.0, 0.3, 0.1
"""For running into the map, for a metre of floor that was never seen, and for a change of the turn rate."""
_HOLD_SECONDS = 0.5
_NOT_WORTH_MOVING = 0.1


class _Surroundings(NamedTuple):
    """Of one robot."""

    pose: Floats
    """On its grid."""
    clearance: Grid
    states: Array
    field: Grid
    """The route's cost-to-go, if there is one. Without it, the robot heads for `aim`."""
    aim: tuple[float, float]
    goal: tuple[float, float, float]
    """In its own frame, as `aim` is, and with the tolerance."""


class Avoidance:
    def __init__(self, robot: Robot, horizon: Horizon, count: int) -> None:
        self._robot, self._axes, self._no_fields = robot, robot.axes, empty_grids(count)
        self._pace, self._seconds_left = horizon.spacing / robot.max_speed, np.zeros(count)

    @property
    def engaged(self) -> Bools:
        """The robots that it steered at the last step."""
        return self._seconds_left > 0

    def check(self, observation: Observation, memory: ObstacleMemory, plan: Plan, taken: list[int]) -> Orders:
        """Orders for the robots that cannot follow `plan` for people. Those that are `taken` have orders already."""
        people, body = plan.people, self._robot.footprint.body
        if people is None or not people.size:
            self._seconds_left[:] = 0.0
            return Orders()
        paths = np.array(plan.waypoints, np.float64)
        threatened = _threatened(paths, people, self._robot.footprint.radius, self._pace)
        self._seconds_left = np.where(threatened, _HOLD_SECONDS, self._seconds_left - observation.elapsed)
        self._seconds_left[taken] = 0.0
        self._seconds_left *= np.isfinite(people[:, 0, 0])
        slots = np.flatnonzero(self.engaged)
        goals = np.array(observation.goal, np.float64) if "point" in observation.goal_kind else 1e3 * paths[:, -1]
        maps = memory.occupancy.grids, memory.occupancy.poses, memory.route.fields if memory.route else self._no_fields
        task = paths, goals, float(observation.tolerance)
        if memory.people:
            people = np.concatenate([people, memory.people.suspects(slots)], axis=1)
        commands = _steer(slots, maps, task, people, np.asarray(observation.motion), self._axes, body).tolist()
        return {slot: (v, w) if v or w else WAITING for slot, (v, w) in zip(slots.tolist(), commands, strict=True)}


@kernel
def _threatened(paths: Floats, people: Floats, radius: float, pace: float) -> Bools:
    """Which robots may come near someone, on `paths` whose waypoints are `pace` seconds apart, or on them later."""
    threatened = np.zeros(len(paths), np.bool_)
    for n in range(len(paths)):
        for x, y, vx, vy, error, growth in people[n]:
            for step in range(_STEPS if x < np.inf else 0):
                t = step * _DT
                u, v, within = x + vx * t, y + vy * t, radius + PERSON_RADIUS + 0.15 + 2 * (error + growth * t)
                threatened[n] |= u * u + v * v < within**2
                for k in range(min(int(t / pace) + 2, paths.shape[1])):
                    threatened[n] |= (u - paths[n, k, 0]) ** 2 + (v - paths[n, k, 1]) ** 2 < within**2
    return threatened


@kernel
def _steer(
    slots: Array,
    maps: tuple[Cells, Floats, list[Grid]],
    task: tuple[Floats, Floats, float],
    people: Floats,
    motions: Floats,
    axes: Floats,
    body: Body,
) -> Floats:
    (grids, poses, fields), (paths, goals, tolerance), commands = maps, task, np.zeros((len(slots), 2))
    for k, n in enumerate(slots):
        end_x, end_y = paths[n, -1, 0], paths[n, -1, 1]
        stretch = min(math.hypot(goals[n, 0], goals[n, 1]), 4.0) / max(math.hypot(end_x, end_y), 1e-3)
        aim, goal = (stretch * end_x, stretch * end_y), (goals[n, 0], goals[n, 1], tolerance)
        around = _Surroundings(
            poses[n], Grid(grids.clearance[n], 0.0, 0.0, CELL), grids.states[n], fields[n], aim, goal
        )
        speed, turn = divmod(_best_sequence(around, people[n], motions[n], axes, body), len(_TURNS))
        commands[k, 0] = _SPEEDS[speed, 0] * axes[LINEAR_AXIS, MAX_VELOCITY]
        commands[k, 1] = _TURNS[turn, 0] * axes[ANGULAR_AXIS, MAX_VELOCITY]
    return commands


@kernel
def _best_sequence(around: _Surroundings, people: Floats, motion: Floats, axes: Floats, body: Body) -> int:
    linear, angular = axes[LINEAR_AXIS], axes[ANGULAR_AXIS]
    strides = _responses(linear, _SPEEDS, _STEPS, motion[state.SPEED], motion[state.ACCELERATION])
    turns = _responses(angular, _TURNS, _TURN_STAGE, motion[state.TURN_RATE], motion[state.TURN_ACCELERATION])
    headings = np.empty((len(_TURNS), _STEPS, 2))
    for k in range(len(_TURNS)):
        yaw = motion[state.YAW]
        for step in range(_STEPS):
            middle, yaw = yaw + turns[k, step] / 2, yaw + turns[k, step]
            headings[k, step, 0], headings[k, step, 1] = math.cos(middle), math.sin(middle)
    courses, costs = np.empty((len(_SPEEDS) * len(_TURNS), _STEPS, 5)), np.empty(len(_SPEEDS) * len(_TURNS))
    for k in range(len(costs)):
        speed, turn = divmod(k, len(_TURNS))
        swerve = abs(_TURNS[turn, 0] - motion[state.LAST_TURN_RATE] / angular[MAX_VELOCITY])
        costs[k] = _drive(around, body, motion, strides[speed], headings[turn], courses[k]) + _SWERVE * swerve
    costs[0] -= _NOT_WORTH_MOVING
    near, counts = _within_reach(people, motion, linear[MAX_VELOCITY], body)
    best, least = 0, np.inf
    for k in np.argsort(costs):  # A risk only adds to a cost, so most need not be worked out.
        if costs[k] >= least:
            break
        cost = costs[k] + _risk(courses[k], near, counts, body, least - costs[k])
        if cost < least:
            best, least = k, cost
    return best


@kernel
def _responses(axis: Floats, shares: Floats, end: int, velocity: float, acceleration: float) -> Floats:
    """How far one axis moves in each step (K, _STEPS) under pairs of commands, which are 0 from the step `end` on."""
    moves, substeps = np.zeros((len(shares), _STEPS)), round(_DT * RATE)
    for k in range(len(shares)):
        now, change = velocity, acceleration
        for step in range(_STEPS):
            command = axis[MAX_VELOCITY] * shares[k, int(step >= _FIRST_STAGE)] * (step < end)
            for _ in range(substeps):
                now, change = respond(axis, now, change, command, _DT / substeps)
                moves[k, step] += now * _DT / substeps
    return moves


@kernel
def _drive(
    around: _Surroundings, body: Body, motion: Floats, strides: Floats, headings: Floats, course: Floats
) -> float:
    """Fill `course` (_STEPS, 5) with frames and speeds, and return its cost with no people. It stops at obstacles."""
    pose, clearance, states, field, aim, (goal_x, goal_y, tolerance) = around
    frame, half_width = frame_of(pose[0], pose[1], pose[2]), body[1] + body[2]
    x, y, cost, stopped, since = motion[state.X], motion[state.Y], 0.0, False, 0.0
    u, v = point_to_world(frame, x, y)
    narrowest, first = min(half_width + 0.02, sample(clearance, u, v) - 0.005), cost_at(field, pose[0], pose[1])
    to_go = first
    for step in range(_STEPS):
        cos, sin, stride = headings[step, 0], headings[step, 1], strides[step] * (not stopped)
        if stride:
            u, v = point_to_world(frame, x + stride * cos, y + stride * sin)
            room = sample(clearance, u, v)
            if room < narrowest:
                cost, stopped, stride = cost + _WALL * (1 - step / _STEPS) ** 2, True, 0.0
            else:
                extra = slowness(max(room, half_width), half_width - 0.02, 0.0) - 1
                cost += abs(stride) * (extra * _WEIGHTS[step:].sum() + _UNKNOWN * (state_at(states, u, v) == UNKNOWN))
        x, y, since = x + stride * cos, y + stride * sin, since + abs(stride)
        stopped |= (x - goal_x) ** 2 + (y - goal_y) ** 2 < max(tolerance, 0.2) ** 2
        course[step] = x, y, cos, sin, stride / _DT
        if _WEIGHTS[step]:
            ahead_x, ahead_y = x + _AHEAD * cos, y + _AHEAD * sin
            if first < np.inf:  # A field ends a little behind the robot.
                to_go = min(cost_at(field, *point_to_world(frame, ahead_x, ahead_y)), to_go + since + _AHEAD)
            else:
                to_go = math.hypot(aim[0] - ahead_x, aim[1] - ahead_y)
            cost, since = cost + _WEIGHTS[step] * to_go, 0.0
    return cost


@kernel
def _within_reach(people: Floats, motion: Floats, top_speed: float, body: Body) -> tuple[Floats, Array]:
    """After each step, the x, y and error (_STEPS, P, 3) of the people who may matter, and their counts."""
    near, counts = np.empty((_STEPS, len(people), 3)), np.zeros(_STEPS, np.int64)
    for x, y, vx, vy, error, growth in people:
        for step in range(_STEPS if x < np.inf else 0):
            t = (step + 1) * _DT
            u, v, spread = x + vx * t, y + vy * t, error + growth * t
            reach = top_speed * t + body[0] + body[1] + body[2] + PERSON_RADIUS + max(3 * spread, _POLITE_GAP)
            if math.hypot(u - motion[state.X], v - motion[state.Y]) < reach:
                near[step, counts[step]] = u, v, spread
                counts[step] += 1
    return near, counts


@kernel
def _risk(course: Floats, near: Floats, counts: Array, body: Body, enough: float) -> float:
    """The cost of a course's nearness to people. It is not added up any further than `enough`."""
    total, size = 0.0, body[0] + body[1] + body[2] + PERSON_RADIUS
    for step in range(_STEPS):
        x, y, cos, sin, speed = course[step, 0], course[step, 1], course[step, 2], course[step, 3], course[step, 4]
        for k in range(counts[step]):
            u, v, spread = near[step, k, 0], near[step, k, 1], near[step, k, 2]
            if (u - x) ** 2 + (v - y) ** 2 > (size + max(3 * spread, _POLITE_GAP)) ** 2:
                continue
            ahead, aside = point_to_robot((x, y, cos, sin), u, v)
            gap = point_gap(body, ahead, aside) - PERSON_RADIUS
            # About the chance of a touch, if the person's place has a normal error of that spread.
            touch = size**2 / (size**2 + spread**2) / (1 + math.exp(gap / (0.55 * spread)))
            blame = 1 + _DRIVING_RISK * min(4 * speed, 1.0) * (ahead > 0)
            total += _DT * _RISK * touch * blame * math.exp(-step * _DT / _FORESIGHT)
            total += _DT * _CROWDING * max(1 - gap / _POLITE_GAP, 0.0) ** 2
        if total >= enough:
            break
    return total
