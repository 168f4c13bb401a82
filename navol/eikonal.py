"""An eikonal solver: the least travel cost to a goal over a grid of cost per metre, and gradient descent on it.

The planner solves this on the ground-truth floor. A policy's obstacle memory solves it on what the camera has seen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.grid import Grid, locate

_BUCKETS = 4096
_IDLE, _END = -2, -1
_HALF: Any = np.float32(0.5)
IMPROVEMENT = np.float32(1 - 1e-5)
"""A node's cost is replaced only if the new cost is less than the old cost times this factor."""


@kernel
def upwind_update(along_x: float, along_y: float, crossing: float) -> float:
    """Return a node's cost from its cheaper neighbour on each axis and the cost of crossing a cell (first order).

    It takes and returns scalars, so that every solver can use it, on any device and in any order of nodes. It uses
    single precision, in which most GPUs are many times faster.
    """
    low, high = min(along_x, along_y), max(along_x, along_y)
    if not high - low < crossing:
        return low + crossing
    return _HALF * (low + high + math.sqrt((crossing + crossing) * crossing - (high - low) * (high - low)))


class Front(NamedTuple):
    """A search that is under way. Its nodes wait in buckets of nearly equal cost, each a linked list."""

    field: Grid
    crossing: Floats
    """The cost of crossing each node's cell."""
    heads: Array
    tails: Array
    following: Array
    progress: Array
    """The bucket whose turn it is, and the number of nodes that wait."""


@kernel
def march(slowness: Grid, goal_x: float, goal_y: float, limit: float, start_x: float, start_y: float) -> Grid:
    """The cost of reaching the goal from each node: infinite where there is no way.

    Slowness is cost per metre: 1 or more, and infinite for a wall. The grid's rim counts as a wall. The search skips
    nodes that lie on no route from the start that costs `limit` or less.
    """
    front = begin_march(slowness, goal_x, goal_y)
    march_on(front, limit, start_x, start_y, np.inf)
    return front.field


@kernel
def begin_march(slowness: Grid, goal_x: float, goal_y: float) -> Front:
    rows, columns = slowness.values.shape
    crossing = slowness.values * np.float32(slowness.cell)
    crossing[0], crossing[-1], crossing[:, 0], crossing[:, -1] = np.inf, np.inf, np.inf, np.inf
    field = Grid(np.full((rows, columns), np.inf, np.float32), slowness.x, slowness.y, slowness.cell)
    cost, crossing = field.values.ravel(), crossing.ravel()
    heads, tails = np.full(_BUCKETS, _END, np.int32), np.full(_BUCKETS, _END, np.int32)
    following, waiting = np.full(rows * columns, _IDLE, np.int32), 0
    goal_i, goal_j, u, v = locate(field, goal_x, goal_y)
    for di in range(2):
        for dj in range(2):
            node = (goal_i + di) * columns + goal_j + dj
            if crossing[node] < np.inf:
                cost[node] = math.hypot(di - u, dj - v) * field.cell
                following[node] = heads[0]
                tails[0] = node if heads[0] == _END else tails[0]
                heads[0] = node
                waiting += 1
    return Front(field, crossing, heads, tails, following, np.array([0, waiting]))


@kernel
def march_on(front: Front, limit: float, start_x: float, start_y: float, most: float) -> bool:
    """Go on for at `most` that many nodes, and return whether the field is complete.

    A node that improves after its turn queues again, so the result is that of fast marching, in linear time.
    """
    field, crossing, heads, tails, following, progress = front
    cost, columns, buckets_per_cost = field.values.ravel(), field.values.shape[1], 2.0 / field.cell
    start_i, start_j = (start_x - field.x) / field.cell, (start_y - field.y) / field.cell
    turn, waiting, done = progress[0], progress[1], 0
    while waiting and done < most:
        node = heads[turn % _BUCKETS]
        if node == _END:
            turn += 1
            continue
        heads[turn % _BUCKETS], following[node] = following[node], _IDLE
        waiting, done = waiting - 1, done + 1
        here = cost[node]
        if limit < np.inf:
            room = (limit - here) / field.cell
            if room < 0 or (node // columns - start_i) ** 2 + (node % columns - start_j) ** 2 > room * room:
                continue
        for side in (np.uint32(node - 1), np.uint32(node + 1), np.uint32(node - columns), np.uint32(node + columns)):
            if cost[side] <= here or crossing[side] == np.inf:
                continue
            along_x = min(cost[np.uint32(side - columns)], cost[np.uint32(side + columns)])
            along_y = min(cost[np.uint32(side - 1)], cost[np.uint32(side + 1)])
            better = upwind_update(along_x, along_y, crossing[side])
            if better >= cost[side] * IMPROVEMENT:
                continue
            cost[side] = better
            if following[side] == _IDLE:
                bucket = np.uint32(min(max(int(better * buckets_per_cost), turn), turn + _BUCKETS - 1) % _BUCKETS)
                if heads[bucket] == _END:
                    heads[bucket] = side
                else:
                    following[tails[bucket]] = side
                tails[bucket], following[side] = side, _END
                waiting += 1
    progress[0], progress[1] = turn, waiting
    return not waiting


@kernel
def cost_at(field: Grid, x: float, y: float) -> float:
    """Return the cost-to-go from a point, through the best of the four nodes around it."""
    i, j, u, v = locate(field, x, y)
    best = np.inf
    for di in range(2):
        for dj in range(2):
            best = min(best, field.values[i + di, j + dj] + math.hypot(di - u, dj - v) * field.cell)
    return best


@kernel
def downhill(field: Grid, x: float, y: float) -> tuple[float, float]:
    """The unit direction in which the cost falls fastest at a point, or zeros where there is none."""
    i, j, u, v = locate(field, x, y)
    sum_x = sum_y = best_x = best_y = 0.0
    lowest = np.inf
    for di in range(2):
        for dj in range(2):
            here = field.values[i + di, j + dj]
            if here < np.inf:
                dx, dy = _downhill_at_node(field.values, i + di, j + dj)
                weight = (u if di else 1 - u) * (v if dj else 1 - v)
                sum_x, sum_y = sum_x + weight * dx, sum_y + weight * dy
                if here < lowest:
                    lowest = here
                    best_x, best_y = dx, dy
    length = math.sqrt(sum_x * sum_x + sum_y * sum_y)
    if length < 0.4:  # On a ridge between two routes the directions cancel: follow the cheapest node.
        return best_x, best_y
    return sum_x / length, sum_y / length


@kernel
def _downhill_at_node(cost: Floats, i: int, j: int) -> tuple[float, float]:
    dx = _fall(cost[i - 1, j], cost[i, j], cost[i + 1, j])
    dy = _fall(cost[i, j - 1], cost[i, j], cost[i, j + 1])
    length = max(math.sqrt(dx * dx + dy * dy), 1e-9)
    return dx / length, dy / length


@kernel
def _fall(before: float, here: float, after: float) -> float:
    return max(here - after, 0.0) if after < before else -max(here - before, 0.0)
