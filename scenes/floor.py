"""The walkable floor of a scene: a grid of distances to obstacles, computed from the scene's triangles."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.errors import require
from navol.scenes.limits import check_area, check_extent
from navol.scenes.masks import grow, regions, shrink, sparse_zeros
from navol.scenes.passages import clearance_for
from navol.scenes.raster import Lattice, is_convex
from navol.scenes.scene import Scene
from navol.types import Footprint

CELL = 0.05
"""Metres between the nodes of a floor's grid."""
ROOMY_GAP = 0.075
"""The free space, in metres, that the body must have on each side at a start or a goal."""


class Floor:
    """The walkable grid of one storey, for one robot footprint.

    An obstacle is any surface between the footprint's step and its height, a place with no floor, or a keep-out zone.
    `distances` has each node's distance to the nearest one, in metres. It is accurate to about a centimetre for a
    surface, and to a cell for the edge of the floor. Routes are planned on `clearance`, as if for a disc of the
    footprint's radius. For a round robot the two grids are the same.
    """

    def __init__(self, scene: Scene, footprint: Footprint) -> None:
        self.scene, self.footprint = scene, footprint
        below, step, top = (scene.floor_z + z for z in (-footprint.step, footprint.step, footprint.height))
        heights = scene.triangles[:, :, 2].T
        ground = scene.triangles[
            (np.minimum.reduce(list(heights)) <= step) & (np.maximum.reduce(list(heights)) >= below)
        ]
        require(len(ground), f"{scene.name} has no floor at a height of {scene.floor_z:.2f} m")

        corners = ground[:, :, :2].reshape(-1, 2)
        low, high = np.reshape(scene.bounds or (corners.min(0), corners.max(0)), (2, 2))
        check_extent(low, high, scene.name)
        lattice = Lattice.over(low, high, CELL)
        nearest = lattice.no_points()
        blocked = ~close_cracks(lattice.cover(ground, below, step))
        blocked |= lattice.cover(scene.triangles, step, top, nearest)
        blocked |= lattice.cover(scene.keep_out, -1, 1, nearest)
        blocked[[0, -1]] = blocked[:, [0, -1]] = True
        check_area(lattice.area(~blocked), scene.name)
        self.distances = lattice.grid(sparse_zeros(lattice.shape, np.float32))
        _measure_distances(blocked, nearest, self.distances.values)
        self.clearance = clearance_for(self.distances, footprint)

    def with_straight_routes(self) -> "Floor":
        """The same floor, with `Scene.straight_routes` set."""
        floor = copy.copy(self)
        floor.scene = replace(self.scene, straight_routes=True)
        vars(floor).pop("roomy", None)
        return floor

    @cached_property
    def roomy(self) -> Bools:
        """A mask of the nodes where starts and goals are sampled: the indoor part of the largest island."""
        islands, sizes = self.islands()
        length, width = (np.array(islands.shape) - 6) * CELL
        require(
            sizes.any(),
            f"{self.scene.name} is too small or too full to drive in: its {length:.1f} x {width:.1f} m have no place "
            "wide enough for the robot",
        )
        ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][:8]
        # The inside of a solid block looks like a room, but no route in it would bend.
        candidates = [] if self.scene.straight_routes else ranked.tolist()
        furnished = (nodes for number in candidates if not is_convex(nodes := islands == number))
        return next(furnished, islands == ranked[0]) & self._standing_room

    @cached_property
    def indoors(self) -> Bools:
        """A mask of the nodes that are indoors. It is all true if the scene does not tell indoors from outdoors."""
        grid, inside = self.clearance, self.scene.indoors
        if inside is None:
            return np.broadcast_to(True, grid.values.shape)
        rows, columns = (
            np.rint((start + grid.cell * np.arange(count)) / inside.cell).astype(int).clip(0, limit - 1)
            for start, count, limit in zip(
                (grid.x - inside.x, grid.y - inside.y), grid.values.shape, inside.values.shape, strict=True
            )
        )
        return (inside.values > 0).take(columns, 1).take(rows, 0)

    @property
    def _standing_room(self) -> Bools:
        return self.indoors & (self.distances.values >= self.footprint.radius + ROOMY_GAP)

    def islands(self) -> tuple[Array, Array]:
        """Find the islands: the connected regions in which the body has `ROOMY_GAP` to spare.

        Returns each node's island number, counted from 1, and an array with each island's size by that number. The size
        counts the nodes that are indoors and have room to turn.
        """
        islands, sizes = regions(self.clearance.values >= self.footprint.radius + ROOMY_GAP)
        return islands, np.bincount(islands[self._standing_room], minlength=len(sizes))


def close_cracks(supported: Bools) -> Bools:
    return shrink(grow(supported, 1), 1)


@kernel
def _measure_distances(blocked: Bools, nearest: Floats, distances: Floats) -> None:
    """A distance transform: fill `distances` with each free node's distance to the nearest obstacle, in metres.

    Nearest points are passed from node to node, in one sweep down the grid and one back up. Blocked nodes are not
    written to, so the space around a floor takes no memory.
    """
    rows, columns = blocked.shape
    free, squared = np.empty(columns, np.int64), distances
    for way in (1, -1):
        for i in range(1, rows - 1) if way == 1 else range(rows - 2, 0, -1):
            count = 0
            for j in range(columns):
                if not blocked[i, j]:
                    free[count], count = j, count + 1
                    if way == 1:
                        squared[i, j] = (nearest[i, j, 0] - i) ** 2 + (nearest[i, j, 1] - j) ** 2
            for di, dj in ((-way, 0), (-way, -1), (-way, 1), (0, -1), (0, 1)):
                for j in free[:count] if dj <= 0 else free[:count][::-1]:
                    if blocked[i + di, j + dj]:
                        u, v = np.float32(i + di), np.float32(j + dj)
                    else:
                        u, v = nearest[i + di, j + dj, 0], nearest[i + di, j + dj, 1]
                    candidate = (u - np.float32(i)) ** 2 + (v - np.float32(j)) ** 2
                    if candidate < squared[i, j]:
                        squared[i, j] = candidate
                        nearest[i, j, 0], nearest[i, j, 1] = u, v
            if way == -1:
                for j in free[:count]:
                    distances[i, j] = np.sqrt(squared[i, j]) * np.float32(CELL)
