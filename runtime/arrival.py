"""Arriving: slow down, come within the goal's tolerance on the goal's own side of any wall, and turn to its heading."""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.frames import frame_of, point_to_world, wrap
from navol.grid import Grid
from navol.mapping.cells import CELL, UNKNOWN, Cells, cells_of, outline
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.route import within_object
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS
from navol.robot.settings import Robot
from navol.runtime.steering import Orders, lags, turn_rate_for
from navol.types import HEADING_TOLERANCE, Observation

ARRIVED = "arrived"
_LAST_STRETCH = 0.45
"""Metres from the goal within which a robot steers straight for it. A policy's paths are too coarse for that."""
_ARRIVAL_SPEED = 0.15
_SLOWING_SECONDS = 0.5
_FACING = 0.25
"""Radians."""
_ROOM_FOR_A_WALL = 0.18
"""A goal that is within this many metres of the body's turning circle cannot be behind a wall."""


class Arrival:
    def __init__(self, robot: Robot, count: int) -> None:
        self._robot = robot
        self._turned = np.zeros(count, bool)

    def check(self, observation: Observation, memory: ObstacleMemory) -> tuple[Orders, Floats]:
        """Orders for the robots that are at or almost at their goals, and the top speeds (N,) of all."""
        robot, occupancy, slowest = self._robot, memory.occupancy, self._robot.slowest[LINEAR_AXIS]
        tolerance = float(max(observation.tolerance, 1.5 * slowest * robot.period * bool(robot.command_levels)))
        distances, speeds = np.hypot(*observation.goal.T), observation.velocity[:, LINEAR_AXIS]
        braking = speeds * (lags(robot, observation, LINEAR_AXIS) + speeds / (4 * robot.linear.braking_limit))
        room = (distances - tolerance - braking).clip(0)
        top_speeds = max(min(_ARRIVAL_SPEED, 1.5 * tolerance), slowest) + room / _SLOWING_SECONDS
        close = (top_speeds < robot.max_speed) | (distances < max(_LAST_STRETCH, tolerance + 1e-9))
        turned, self._turned, orders = self._turned & ~observation.first, np.zeros_like(close), Orders()
        for slot in np.flatnonzero(close & observation.active).tolist():
            ahead, aside = observation.goal[slot].tolist()
            at_rest, bearing = math.hypot(ahead - braking[slot], aside), math.atan2(aside, ahead)
            if _is_hidden(occupancy.grids, slot, occupancy.poses[slot], ahead, aside, tolerance):
                top_speeds[slot] = math.inf
            elif distances[slot] <= tolerance and memory.sights and self._is_unseen(occupancy, slot, ahead, aside):
                if abs(bearing) > _FACING:
                    orders[slot] = 0.0, turn_rate_for(bearing, robot, observation, slot)
            elif distances[slot] <= tolerance:
                turn_rate = self._turn_to_heading(observation, slot, turned[slot])
                self._turned[slot] = turn_rate is None
                orders[slot] = ARRIVED if turn_rate is None and at_rest <= tolerance else (0.0, turn_rate or 0.0)
            elif distances[slot] < _LAST_STRETCH:
                facing = abs(bearing) < _FACING or (ahead > 0 and abs(aside) < tolerance / 2)
                speed = min(top_speeds[slot], robot.max_speed) * (facing and at_rest > tolerance / 2)
                orders[slot] = speed, turn_rate_for(bearing, robot, observation, slot)
        return orders, top_speeds

    def _is_unseen(self, occupancy: OccupancyMap, slot: int, ahead: float, aside: float) -> bool:
        """Whether a wall that the robot has not looked at may stand between it and a goal."""
        distance, nearest = math.hypot(ahead, aside), self._robot.footprint.radius + _ROOM_FOR_A_WALL
        if distance <= nearest:
            return False
        direction = complex(ahead, aside) / distance
        places = [direction * complex(max(distance - CELL, nearest), offset) for offset in (-CELL, 0, CELL)]
        return all(occupancy.state(slot, place.real, place.imag) == UNKNOWN for place in places)

    def _turn_to_heading(self, observation: Observation, slot: int, had_turned: bool) -> float | None:
        """The turn rate that brings a robot to the goal's heading, or None if it has that or there is none."""
        if observation.goal_yaw is None:
            return None
        robot, angle = self._robot, wrap(float(observation.goal_yaw[slot]))
        tolerance = max(HEADING_TOLERANCE, 0.7 * robot.slowest[ANGULAR_AXIS] * robot.period)
        # It must also come to rest within the tolerance, and so aims for less at first.
        coasting = observation.velocity[slot, ANGULAR_AXIS] * lags(robot, observation, ANGULAR_AXIS)[slot]
        share = 1.0 if robot.command_levels or had_turned or observation.first[slot] else 0.7
        there = max(abs(angle), abs(angle - coasting)) <= share * tolerance
        return None if there else turn_rate_for(angle, robot, observation, slot)


@kernel
def _is_hidden(grids: Cells, slot: int, pose: Floats, ahead: float, aside: float, tolerance: float) -> bool:
    """Whether the straight line to a goal in a robot's frame crosses something on its map."""
    distance = math.hypot(ahead, aside)
    goal_x, goal_y = point_to_world(frame_of(pose[0], pose[1], pose[2]), ahead, aside)
    inside = within_object(Grid(grids.clearance[slot], 0.0, 0.0, CELL), goal_x, goal_y, tolerance)
    for x, y in outline(cells_of(grids, slot), pose[0], pose[1], pose[2], distance):
        along = (x * ahead + y * aside) / distance
        if 0 < along < distance - inside and abs(x * aside - y * ahead) / distance < 0.06:
            return True
    return False
