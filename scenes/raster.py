"""Rasterizes triangles, seen from above, to masks on a regular grid."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from navol.arrays import Bools, Floats, kernel
from navol.grid import Grid
from navol.scenes.masks import sparse_zeros

_FAR = 1e6


class Lattice(NamedTuple):
    """The geometry of a grid, without values. Node [i, j] is the point (x + i * cell, y + j * cell)."""

    x: float
    y: float
    cell: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, low: Floats, high: Floats, cell: float) -> "Lattice":
        """Return a lattice that covers the rectangle from `low` to `high`, with two more nodes on every side.

        Its nodes are offset by half a cell from round coordinates, where the edges of meshes often lie.
        """
        origin = (np.floor(np.asarray(low[:2], np.float64) / cell) - 2.5) * cell
        rows, columns = np.ceil((high[:2] - origin) / cell).astype(int).tolist()
        return cls(float(origin[0]), float(origin[1]), cell, (rows + 3, columns + 3))

    def grid(self, values: Floats | Bools) -> Grid:
        return Grid(np.ascontiguousarray(values, np.float32), self.x, self.y, self.cell)

    def area(self, nodes: Bools) -> float:
        return int(np.count_nonzero(nodes)) * self.cell**2

    def bounds(self, nodes: Bools) -> tuple[float, float, float, float]:
        """Return (low x, low y, high x, high y) of the nodes in a mask, with a margin of one cell."""
        (low_x, high_x), (low_y, high_y) = (
            (start + self.cell * (np.flatnonzero(nodes.any(axis))[[0, -1]] + [-1, 1])).tolist()
            for start, axis in ((self.x, 1), (self.y, 0))
        )
        return low_x, low_y, high_x, high_y

    def no_points(self) -> Floats:
        """Return an array (rows, columns, 2) for `cover`'s argument `nearest`. Each point starts at node (0, 0)."""
        return sparse_zeros((*self.shape, 2), np.float32)

    def nodes(self, metres: float) -> int:
        return round(metres / self.cell)

    def rectangles(self, nodes: Bools) -> Floats:
        """Return rectangles (N, 4) of low x, low y, high x and high y that cover the cells around a mask's nodes."""
        return (rectangles(nodes) - 0.5) * self.cell + [self.x, self.y] * 2

    def cover(self, triangles: Floats, low: float, high: float, nearest: Floats | None = None) -> Bools:
        """Return a mask of the nodes under the parts of `triangles` that are between the heights `low` and `high`.

        If `nearest` is given, each node beside those parts gets its nearest point on them there, in node coordinates.
        """
        return self._draw(triangles, low, high, False, nearest)

    def touch(self, triangles: Floats, low: float, high: float) -> Bools:
        """Like `cover`, but also mark the nodes beside the parts, so that a wall with no thickness leaves no gap."""
        return self._draw(triangles, low, high, True, None)

    def _draw(self, triangles: Floats, low: float, high: float, beside: bool, nearest: Floats | None) -> Bools:
        inside = np.zeros(self.shape, bool)
        _draw(triangles, float(low), float(high), (self.x, self.y, self.cell), beside, inside, nearest)
        return inside


@kernel
def _draw(
    triangles: Floats,
    low: float,
    high: float,
    placement: tuple[float, float, float],
    beside: bool,
    inside: Bools,
    nearest: Floats | None,
) -> None:
    x, y, cell = placement
    whole, cut, polygon = np.empty((3, 3)), np.empty((4, 3)), np.empty((5, 3))
    for n in range(len(triangles)):
        heights = triangles[n, 0, 2], triangles[n, 1, 2], triangles[n, 2, 2]
        if min(heights) > high or max(heights) < low:
            continue
        for k in range(3):
            whole[k] = (triangles[n, k, 0] - x) / cell, (triangles[n, k, 1] - y) / cell, heights[k] * 1.0
        u, v = (whole[0, 0], whole[1, 0], whole[2, 0]), (whole[0, 1], whole[1, 1], whole[2, 1])
        i, j = math.ceil(min(u)), math.ceil(min(v))
        if nearest is None and max(u) < i and max(v) < j:  # Most of a fine mesh's triangles lie between four nodes.
            if beside and i >= 0 and j >= 0:
                inside[max(i - 1, 0) : i + 1, max(j - 1, 0) : j + 1] = True
            continue
        count = _clip(whole, 3, low, 1.0, cut)
        count = _clip(cut, count, high, -1.0, polygon)
        if count:
            _fill(polygon[:count], inside)
        if beside or nearest is not None:
            for k in range(count):
                _trace(polygon[k], polygon[(k + 1) % count], inside, nearest)


@kernel
def _clip(polygon: Floats, count: int, level: float, side: float, out: Floats) -> int:
    """Clip a convex polygon to above (`side` 1) or below (-1) a height, into `out`. Returns its number of corners."""
    kept = 0
    for k in range(count):
        a, b = polygon[k], polygon[(k + 1) % count]
        over_a, over_b = side * (a[2] - level), side * (b[2] - level)
        if over_a >= 0 and kept < len(out):
            out[kept] = a
            kept += 1
        if over_a * over_b < 0 and kept < len(out):
            for axis in range(3):
                out[kept, axis] = a[axis] + (b[axis] - a[axis]) * over_a / (over_a - over_b)
            kept += 1
    return kept


@kernel
def _fill(polygon: Floats, inside: Bools) -> None:
    for i in range(max(math.ceil(polygon[:, 0].min()), 0), min(math.floor(polygon[:, 0].max()) + 1, inside.shape[0])):
        first, last = _FAR, -_FAR
        for k in range(len(polygon)):
            a, b = polygon[k], polygon[(k + 1) % len(polygon)]
            if a[0] != b[0] and (a[0] - i) * (b[0] - i) <= 0:
                j = a[1] + (b[1] - a[1]) * (i - a[0]) / (b[0] - a[0])
                first, last = min(first, j), max(last, j)
        inside[i, max(math.ceil(first), 0) : max(math.floor(last) + 1, 0)] = True


@kernel
def _trace(a: Floats, b: Floats, inside: Bools, nearest: Floats | None) -> None:
    """Update `nearest` for the nodes around the segment from `a` to `b`. Without `nearest`, mark them in `inside`."""
    du, dv = b[0] - a[0], b[1] - a[1]
    squared = max(du * du + dv * dv, 1e-12)
    samples = int(math.sqrt(squared)) + 1
    for k in range(samples + 1):
        low_i, low_j = math.floor(a[0] + du * k / samples), math.floor(a[1] + dv * k / samples)
        for i in range(max(low_i, 0), min(low_i + 2, inside.shape[0])):
            for j in range(max(low_j, 0), min(low_j + 2, inside.shape[1])):
                if nearest is None:
                    inside[i, j] = True
                else:
                    share = min(max(((i - a[0]) * du + (j - a[1]) * dv) / squared, 0.0), 1.0)
                    u, v = a[0] + share * du, a[1] + share * dv
                    if (u - i) ** 2 + (v - j) ** 2 < (nearest[i, j, 0] - i) ** 2 + (nearest[i, j, 1] - j) ** 2:
                        nearest[i, j, 0], nearest[i, j, 1] = u, v


def is_convex(nodes: Bools) -> bool:
    if any((np.diff(nodes, axis=axis, prepend=False, append=False).sum(axis) > 2).any() for axis in (0, 1)):
        return False
    rows = np.flatnonzero(nodes.any(1))
    first, last = nodes.argmax(1)[rows], nodes.shape[1] - 1 - nodes[:, ::-1].argmax(1)[rows]
    outline = [np.column_stack([rows + shift, side]) for shift in (0, 1) for side in (first, last + 1)]
    return bool(np.count_nonzero(nodes) > 0.95 * ConvexHull(np.concatenate(outline)).volume)


def rectangles(mask: Bools) -> Floats:
    """Cover a mask with (low i, low j, high i, high j), joining equal runs of neighbouring rows."""
    found = []
    open_since: dict[tuple[int, int], int] = {}
    for i, row in enumerate(np.pad(mask, ((0, 1), (1, 1)))):
        edges = np.flatnonzero(row[1:] != row[:-1]).tolist()
        runs = {run: open_since.pop(run, i) for run in zip(edges[::2], edges[1::2], strict=True)}
        found += [(since, low, i, high) for (low, high), since in open_since.items()]
        open_since = runs
    return np.array(found, np.float64).reshape(-1, 4)


def tiles(boxes: Floats, height: float) -> Floats:
    """(2 N, 3, 3) level triangles, facing up, over rectangles (N, 4) of low x, low y, high x and high y."""
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 1], [2, 3], [0, 3]]].reshape(-1, 3, 2)
    return np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=height)
