"""A short search over position and heading (hybrid A*), for places where the route alone would scrape the body.

The route is found for a disc. This finds how the true footprint gets a body's length or so along it: by driving, by
turning on the spot and, if the robot may, by reversing over floor that it knows.
"""

import heapq
import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.body import Body
from navol.eikonal import cost_at, downhill
from navol.frames import frame_of, point_to_world, wrap
from navol.grid import Grid, sample
from navol.mapping.cells import CELL, FREE, Cells, frontier, outline, state_at
from navol.robot.sweep import nearby, slack

STRIDE = 0.1
"""Metres of one move."""
_HEADINGS = 64
_TURN = math.tau / _HEADINGS
_MOVES = np.array([(1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (0, 1), (0, -1), (-1, 0), (-1, 1), (-1, -1)])
"""Strides and turns. Those that reverse come last."""
_REVERSING = 3
_PLACES = 64
"""Places along each side of the search's window."""
_MOST_EXPANSIONS = 2500
_RISK = 5.0
"""The cost of a move for each metre by which it takes the body into the unknown."""
_COMFORT = 0.12
"""Metres of slack beyond which a pose costs nothing extra."""


@kernel
def manoeuvre(
    cells: Cells,
    fields: list[Grid],
    slot: int,
    pose: Floats,
    goal: Floats,
    body: Body,
    reverses: bool,
    command: Floats,
) -> Array:
    """The moves (M, 2), as metres ahead and radians to the left, that take a body on down its cost field.

    If it finds no way that far, those of a box lead to the best place at which it can still turn, if any. `pose`
    and `goal` are on the robot's grid. Departing from its last `command` has a cost, so it keeps to one plan.
    """
    field, radius = fields[slot], math.hypot(body[0], body[1]) + body[2]
    length, frame = 0.7 + 1.5 * radius, frame_of(pose[0], pose[1], pose[2])
    points, margin = nearby(outline(cells, pose[0], pose[1], pose[2], length + radius + 0.3), body, np.inf)
    unknown = nearby(
        frontier(cells, pose[0], pose[1], pose[2], (length + radius) * (body[0] + body[1] > 0)), body, np.inf
    )[0]
    close_unknown = np.empty_like(unknown)
    close, cell, here = np.empty_like(points), (length + 2 * STRIDE) * 2 / _PLACES, cost_at(field, pose[0], pose[1])
    visited = np.zeros((_PLACES, _PLACES, _HEADINGS), np.bool_)
    nodes = np.zeros((_MOST_EXPANSIONS * len(_MOVES) + 1, 4))  # x, y, heading in turns, and cost so far.
    links = np.zeros((len(nodes), 2), np.int64)  # The node before, and the move from it.
    queue, count, clearance = [(0.0, 0)], 1, Grid(cells.clearance, 0.0, 0.0, CELL)
    box = body[0] + body[1] > 0
    best, least, coarseness = 0, here - 3 * STRIDE, 1 if box else 4  # A disc has no need of fine headings.
    for _ in range(_MOST_EXPANSIONS):
        if not queue:
            break
        node = heapq.heappop(queue)[1]
        x, y, heading, spent = nodes[node]
        (grid_x, grid_y), away = point_to_world(frame, x, y), math.hypot(x, y)
        if node and (math.hypot(goal[0] - grid_x, goal[1] - grid_y) < 0.3 or away > length):
            if away <= length or cost_at(field, grid_x, grid_y) < here - 0.3 * length:
                return _moves_to(node, links, coarseness)
            continue
        if box and cost_at(field, grid_x, grid_y) < least and sample(clearance, grid_x, grid_y) > radius + margin:
            best, least = node, cost_at(field, grid_x, grid_y)
        obstacles = _within(points, x, y, radius + STRIDE + margin + _COMFORT, close)
        edge = _within(unknown, x, y, radius + STRIDE + margin + 0.04, close_unknown)
        last = _MOVES[links[node, 1]] if node else np.sign(command * (np.abs(command) > 0.04)).astype(np.int64)
        for move in range(len(_MOVES) - _REVERSING * (not reverses)):
            strides, turns = _MOVES[move, 0], _MOVES[move, 1] * coarseness
            midway, yaw = (heading + turns / 2) * _TURN, (heading + turns) * _TURN
            to_x, to_y = x + strides * STRIDE * math.cos(midway), y + strides * STRIDE * math.sin(midway)
            place = int(to_x / cell + _PLACES / 2), int(to_y / cell + _PLACES / 2), int(heading + turns) % _HEADINGS
            if visited[place]:
                continue
            room = slack(obstacles, body, to_x, to_y, yaw, margin)
            grid_x, grid_y = point_to_world(frame, to_x, to_y)
            to_go = cost_at(field, grid_x, grid_y)
            if room < 0 or (strides < 0 and not _floor_behind(cells.states, body, grid_x, grid_y, pose[2] + yaw)):
                continue
            visited[place] = True
            dx, dy = downhill(field, grid_x, grid_y)
            astray = abs(wrap(math.atan2(dy, dx) - pose[2] - yaw))
            cost = STRIDE * abs(strides) * (1.0 if strides > 0 else 2.0) + 0.2 * _TURN * abs(turns)
            cost *= 1 + 6 * max(1 - room / _COMFORT, 0.0) ** 2
            cost += 0.15 * (box and strides != 0 and sample(clearance, grid_x, grid_y) < radius + margin)
            risk = min(max(-slack(edge, body, to_x, to_y, yaw, margin + 0.04), 0.0), 0.15)
            cost += _RISK * risk * (abs(turns) + 0.2)  # What lies straight ahead comes into view in time.
            cost += (
                0.15 * (strides != last[0])
                + 1.0 * (strides * last[0] < 0)
                + 0.15 * (strides == 0 and turns * last[1] < 0)
            )
            nodes[count, 0], nodes[count, 1], nodes[count, 2], nodes[count, 3] = (
                to_x,
                to_y,
                heading + turns,
                spent + cost,
            )
            links[count, 0], links[count, 1] = node, move
            heapq.heappush(queue, (spent + cost + 1.5 * min(to_go, here + 20) + 0.6 * astray, count))
            count += 1
    return _moves_to(best, links, coarseness)


@kernel
def _within(points: Floats, x: float, y: float, reach: float, out: Floats) -> Floats:
    count = 0
    for k in range(len(points)):
        if (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2 < reach * reach:
            out[count, 0], out[count, 1], out[count, 2] = points[k, 0], points[k, 1], points[k, 2]
            count += 1
    return out[:count]


@kernel
def _floor_behind(states: Array, body: Body, x: float, y: float, yaw: float) -> bool:
    """Whether the floor all along a body's rear edge is known to be free."""
    frame, back, half = frame_of(x, y, yaw), body[0] + body[2] - 0.04, body[1] + 0.5 * body[2]
    for share in (-1.0, -0.5, 0.0, 0.5, 1.0):
        if state_at(states, *point_to_world(frame, -back, share * half)) != FREE:
            return False
    return True


@kernel
def _moves_to(node: int, links: Array, coarseness: int) -> Floats:
    moves, count = np.empty((len(links), 2)), 0
    while node:
        node, move = links[node, 0], _MOVES[links[node, 1]]
        moves[count, 0], moves[count, 1], count = move[0] * STRIDE, move[1] * coarseness * _TURN, count + 1
    return moves[:count][::-1].copy()
