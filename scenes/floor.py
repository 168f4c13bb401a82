"""Where a body can stand in a scene, worked out from the triangles."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from navol.arrays import Bools, Floats, kernel
from navol.errors import require
from navol.grid import Grid
from navol.scenes.scene import Scene
from navol.types import Footprint

CELL = 0.05
"""Metres between the nodes of a floor's grid."""
MAX_AREA = 40_000.0
"""Square metres in the rectangle around a floor."""
ROOMY_GAP = 0.075
"""Metres to spare on each side of the body, in the space that starts and goals are drawn from."""
_FAR = 1e6


class Floor:
    """A scene as one footprint meets it.

    An obstacle is any surface between the footprint's step and its height, or a place with no floor. `clearance` is the
    distance to the nearest one: within a centimetre for a surface, and within a cell for the edge of the floor.
    """

    def __init__(self, scene: Scene, footprint: Footprint) -> None:
        self.scene, self.footprint = scene, footprint
        below, step, top = (scene.floor_z + z for z in (-footprint.step, footprint.step, footprint.height))
        heights = scene.triangles[:, :, 2].T
        lowest, highest = np.minimum.reduce(list(heights)), np.maximum.reduce(list(heights))
        ground = scene.triangles[(lowest <= step) & (highest >= below)]
        require(len(ground), f"{scene.name} has no floor at a height of {scene.floor_z:.2f} m")

        corners = ground[:, :, :2].reshape(-1, 2).astype(np.float64)
        origin = (np.floor(corners.min(0) / CELL) - 2.5) * CELL
        size = corners.max(0) - origin
        require(
            size.prod() <= MAX_AREA,
            f"{scene.name} is {size[0]:,.0f} x {size[1]:,.0f} m, over the limit of {MAX_AREA:,.0f} square metres; "
            "if its unit is not the metre, give --scale",
        )
        shape = tuple(np.ceil(size / CELL).astype(int) + 3)
        supported, blocked = np.zeros(shape, bool), np.zeros(shape, bool)
        nearest = np.full((*shape, 2), _FAR, np.float32)
        _draw(ground, below, step, origin, supported, None)
        _draw(scene.triangles[(lowest <= top) & (highest >= step)], step, top, origin, blocked, nearest)
        blocked |= ~_close_cracks(supported)
        self.clearance = Grid(_distances(blocked, nearest), float(origin[0]), float(origin[1]), CELL)

    @cached_property
    def roomy(self) -> Bools:
        """The nodes of the largest connected space in which the body has room to spare."""
        regions, count = ndimage.label(self.clearance.values >= self.footprint.radius + ROOMY_GAP)
        require(count, f"{self.scene.name} has no place wide enough for the robot")
        return regions == 1 + np.bincount(regions.ravel())[1:].argmax()


def _close_cracks(supported: Bools) -> Bools:
    return ndimage.minimum_filter(ndimage.maximum_filter(supported, 3), 3)


@kernel
def _draw(triangles: Floats, low: float, high: float, origin: Floats, inside: Bools, nearest: Floats | None) -> None:
    """Project what lies between two heights: mark the nodes in it, and tell those beside it their nearest point."""
    whole, cut, polygon = np.empty((3, 3)), np.empty((4, 3)), np.empty((5, 3))
    for triangle in triangles:
        for k in range(3):
            whole[k] = (triangle[k, 0] - origin[0]) / CELL, (triangle[k, 1] - origin[1]) / CELL, triangle[k, 2] * 1.0
        count = _clip(whole, 3, low, 1.0, cut)
        count = _clip(cut, count, high, -1.0, polygon)
        if count:
            _fill(polygon[:count], inside)
        if nearest is not None:
            for k in range(count):
                _trace(polygon[k], polygon[(k + 1) % count], nearest)


@kernel
def _clip(polygon: Floats, count: int, level: float, side: float, out: Floats) -> int:
    """Write the part of a convex polygon on one side of a height. Returns its number of corners."""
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
def _trace(a: Floats, b: Floats, nearest: Floats) -> None:
    """Offer the nodes around a segment their closest point on it."""
    du, dv = b[0] - a[0], b[1] - a[1]
    squared = max(du * du + dv * dv, 1e-12)
    samples = int(math.sqrt(squared)) + 1
    for k in range(samples + 1):
        low_i, low_j = math.floor(a[0] + du * k / samples), math.floor(a[1] + dv * k / samples)
        for i in range(max(low_i, 0), min(low_i + 2, nearest.shape[0])):
            for j in range(max(low_j, 0), min(low_j + 2, nearest.shape[1])):
                share = min(max(((i - a[0]) * du + (j - a[1]) * dv) / squared, 0.0), 1.0)
                u, v = a[0] + share * du, a[1] + share * dv
                if (u - i) ** 2 + (v - j) ** 2 < (nearest[i, j, 0] - i) ** 2 + (nearest[i, j, 1] - j) ** 2:
                    nearest[i, j, 0], nearest[i, j, 1] = u, v


@kernel
def _distances(blocked: Bools, nearest: Floats) -> Floats:
    """Pass nearest points from node to node, down the grid and back up, and return how far they are in metres."""
    rows, columns = blocked.shape
    squared = np.empty((rows, columns), np.float32)
    for i in range(rows):
        for j in range(columns):
            if blocked[i, j]:
                nearest[i, j, 0], nearest[i, j, 1] = i, j
            squared[i, j] = (nearest[i, j, 0] - i) ** 2 + (nearest[i, j, 1] - j) ** 2
    for way in (1, -1):
        for i in range(1, rows - 1) if way == 1 else range(rows - 2, 0, -1):
            for di, dj in ((-way, 0), (-way, -1), (-way, 1), (0, -1), (0, 1)):
                for j in range(1, columns - 1) if dj <= 0 else range(columns - 2, 0, -1):
                    u, v = nearest[i + di, j + dj, 0], nearest[i + di, j + dj, 1]
                    offer = (u - np.float32(i)) ** 2 + (v - np.float32(j)) ** 2
                    if offer < squared[i, j]:
                        squared[i, j], nearest[i, j, 0], nearest[i, j, 1] = offer, u, v
    return np.sqrt(squared) * np.float32(CELL)
