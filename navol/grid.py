"""A regular 2D grid of values in the world frame, and the kernels that read it."""

import math
from typing import NamedTuple

import numpy as np
from numba.typed import List

from navol.arrays import Floats, kernel


class Grid(NamedTuple):
    """`values[i, j]`, in contiguous float32, belongs to the point (x + i * cell, y + j * cell)."""

    values: Floats
    x: float
    y: float
    cell: float


@kernel
def locate(grid: Grid, x: float, y: float) -> tuple[int, int, float, float]:
    """Return (i, j, u, v): the lowest node of the cell that holds a point, and the point's offsets from 0 to 1 in it.

    A point outside the grid is moved to the nearest cell.
    """
    u = min(max((x - grid.x) / grid.cell, 0.0), grid.values.shape[0] - 1.001)
    v = min(max((y - grid.y) / grid.cell, 0.0), grid.values.shape[1] - 1.001)
    return int(u), int(v), u - int(u), v - int(v)


@kernel
def sample(grid: Grid, x: float, y: float) -> float:
    """Return the bilinear interpolation at a point. The grid's values must be finite."""
    i, j, u, v = locate(grid, x, y)
    values = grid.values
    near = values[i, j] * (1 - v) + values[i, j + 1] * v
    far = values[i + 1, j] * (1 - v) + values[i + 1, j + 1] * v
    return near * (1 - u) + far * u


@kernel
def view(grid: Grid, x: float, y: float, reach: float) -> Grid:
    """Return the part of a grid within `reach` metres of a point along both axes, without copying it."""
    low_i, low_j, _, _ = locate(grid, x - reach, y - reach)
    high_i, high_j, _, _ = locate(grid, x + reach, y + reach)
    values = grid.values[low_i : high_i + 2, low_j : high_j + 2]
    return Grid(values, grid.x + low_i * grid.cell, grid.y + low_j * grid.cell, grid.cell)


@kernel
def window(grid: Grid, x: float, y: float, reach: float) -> Grid:
    """Return a contiguous copy of what `view` returns."""
    part = view(grid, x, y, reach)
    return Grid(part.values.copy(), part.x, part.y, part.cell)


@kernel
def empty_grid() -> Grid:
    """A grid on which nothing can be reached."""
    return Grid(np.full((2, 2), math.inf, np.float32), 0.0, 0.0, 1.0)


@kernel
def empty_grids(count: int) -> list[Grid]:
    """Return a typed list of `count` empty grids that kernels can read.

    Fill it with `put`, because the list's own methods are compiled again in every process.
    """
    return List([empty_grid() for _ in range(count)])


@kernel
def put(grids: list[Grid], slot: int, grid: Grid) -> None:
    grids[slot] = grid
