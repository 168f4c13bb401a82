"""Grids of any size on a GPU, laid end to end in one array, and the solver that turns many into cost fields at once."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numba import cuda

from navol.arrays import Array, Floats
from navol.eikonal import IMPROVEMENT, upwind_update
from navol.grid import Grid, locate

THREADS = 256
"""The number of threads in the block that works on one grid."""

# A batch of robots is too small to fill a GPU, and Numba would say so at every launch.
warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


class Place(NamedTuple):
    """The position of a grid in an arena, with its shape, origin and cell size. Kernels take it as a float64 row."""

    start: int
    rows: int
    columns: int
    x: float
    y: float
    cell: float


_START, _ROWS, _COLUMNS, _X, _Y, _CELL = range(len(Place._fields))
"""The index of each field of a `Place` in such a row."""


class Arena:
    """One GPU array that holds many grids. Space is never given back: to free it, make a new arena."""

    def __init__(self, nodes: int) -> None:
        self.values = cuda.device_array(nodes, np.float32)
        self.free = nodes

    def reserve(self, like: Grid) -> Place:
        start, self.free = self.values.size - self.free, self.free - like.values.size
        assert self.free >= 0
        return Place(start, like.values.shape[0], like.values.shape[1], like.x, like.y, like.cell)

    def upload(self, grid: Grid) -> Place:
        place = self.reserve(grid)
        self.values[place.start : place.start + grid.values.size].copy_to_device(grid.values.ravel())
        return place

    def download(self, place: Place) -> Grid:
        values = self.values[place.start : place.start + place.rows * place.columns].copy_to_host()
        return Grid(values.reshape(place.rows, place.columns), place.x, place.y, place.cell)

    def solve(self, places: list[Place], goals: Floats) -> None:
        """Replace grids of slowness by the cost of reaching their goals (M, 2), as `march` gives it."""
        sizes = np.array([place.rows * place.columns for place in places])
        crossings = cuda.device_array(int(sizes.sum()), np.float32)
        work = cuda.device_array((3, int(sizes.sum())), np.int32)
        offsets = cuda.to_device(sizes.cumsum() - sizes)
        solve_kernel[len(places), THREADS](self.values, on_device(places), on_device(goals), offsets, crossings, work)


def on_device(numbers: object) -> Floats:
    return cuda.to_device(np.ascontiguousarray(numbers, np.float64))


@cuda.jit(device=True)
def grid_at(arena: Floats, place: Floats) -> Grid:
    start, rows, columns = int(place[_START]), int(place[_ROWS]), int(place[_COLUMNS])
    return Grid(arena[start : start + rows * columns].reshape(rows, columns), place[_X], place[_Y], place[_CELL])


@cuda.jit
def solve_kernel(arena: Floats, places: Floats, goals: Floats, offsets: Array, crossings: Floats, work: Array) -> None:
    """The fast iterative method, with a block for each field.

    In each round the block recomputes the nodes in a queue, and those that improve queue their costlier neighbours for
    the next. It ends when no node improves, however long the maze, and it never waits for the host or another block.
    """
    number = cuda.blockIdx.x
    thread = cuda.threadIdx.x
    threads = cuda.blockDim.x
    field = grid_at(arena, places[number])
    rows, columns = field.values.shape
    start = int(places[number, _START])
    first = offsets[number]
    last = offsets[number] + rows * columns
    cost, crossing = arena[start : start + rows * columns], crossings[first:last]
    queued_for = work[2, first:last]
    # The queue's length in this round, in the next, and one that is being cleared for the round after.
    lengths = cuda.shared.array(3, np.int32)

    for node in range(thread, rows * columns, threads):
        inside = 0 < node // columns < rows - 1 and 0 < node % columns < columns - 1
        crossing[node] = cost[node] * field.cell if inside else np.inf
        cost[node], queued_for[node] = np.inf, 0
    if thread == 0:
        lengths[0], lengths[1], lengths[2] = 0, 0, 0
    cuda.syncthreads()
    if thread == 0:
        i, j, u, v = locate(field, goals[number, 0], goals[number, 1])
        for corner in range(4):
            node = (i + corner // 2) * columns + j + corner % 2
            if crossing[node] < np.inf:
                cost[node] = math.hypot(corner // 2 - u, corner % 2 - v) * field.cell
                _queue_around(node, columns, 1, cost, crossing, queued_for, work[1, first:last], lengths)
    cuda.syncthreads()

    turn = 1
    while lengths[turn % 3]:
        now, later = work[turn % 2, first:last], work[(turn + 1) % 2, first:last]
        if thread == 0:
            lengths[(turn + 2) % 3] = 0
        for position in range(thread, lengths[turn % 3], threads):
            node = now[position]
            along_x, along_y = min(cost[node - columns], cost[node + columns]), min(cost[node - 1], cost[node + 1])
            better = upwind_update(along_x, along_y, crossing[node])
            if better < cost[node] * IMPROVEMENT:
                cost[node] = better
                _queue_around(node, columns, turn + 1, cost, crossing, queued_for, later, lengths)
        cuda.syncthreads()
        turn += 1


@cuda.jit(device=True, inline="always")
def _queue_around(
    node: int, columns: int, turn: int, cost: Floats, crossing: Floats, queued_for: Array, queue: Array, lengths: Array
) -> None:
    """Each node enters a round's queue once, so only one thread writes its cost."""
    for side in (node - 1, node + 1, node - columns, node + columns):
        if cost[side] > cost[node] and crossing[side] < np.inf and cuda.atomic.exch(queued_for, side, turn) != turn:
            queue[cuda.atomic.add(lengths, turn % 3, 1)] = side
