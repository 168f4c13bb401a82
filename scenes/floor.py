"""Where a body can stand in a scene, worked out from the triangles."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from navol.arrays import Array, Bools, Floats, kernel
from navol.errors import require
from navol.scenes.passages import clearance_for
from navol.scenes.raster import Lattice, is_convex
from navol.scenes.scene import Scene
from navol.types import Footprint

CELL = 0.05
"""Metres between the nodes of a floor's grid."""
MAX_AREA = 40_000.0
"""Square metres in the rectangle around a floor."""
ROOMY_GAP = 0.075
"""Metres to spare on each side of the body, in the space that starts and goals are drawn from."""


class Floor:
    """A scene as one footprint meets it.

    An obstacle is any surface between the footprint's step and its height, a place with no floor, or a keep-out zone.
    `distances` has how far the nearest one is: to about a centimetre for a surface, and to a cell for the edge of the
    floor. `clearance` is what routes are planned on, as if for a disc of the footprint's radius. For a round robot the
    two are the same.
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
        check_area(high - low, scene.name)
        lattice = Lattice.over(low, high, CELL)
        nearest = lattice.no_points()
        blocked = ~close_cracks(lattice.cover(ground, below, step))
        blocked |= lattice.cover(scene.triangles, step, top, nearest) | lattice.cover(scene.keep_out, -1, 1, nearest)
        blocked[[0, -1]] = blocked[:, [0, -1]] = True
        self.distances = lattice.grid(_distances(blocked, nearest))
        self.clearance = clearance_for(self.distances, footprint)

    @cached_property
    def roomy(self) -> Bools:
        """The nodes that starts and goals are drawn from: the indoor part of the largest island."""
        islands, sizes = self.islands()
        length, width = (np.array(islands.shape) - 6) * CELL
        require(
            sizes.any(),
            f"{self.scene.name} is too small or too full to drive in: its {length:.1f} x {width:.1f} m have no place "
            "wide enough for the robot",
        )
        ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][:8]
        # The inside of a solid block passes for a room, but no route in it would bend.
        furnished = (nodes for number in ranked if not is_convex(nodes := islands == number))
        return next(furnished, islands == ranked[0]) & self._standing_room

    @cached_property
    def indoors(self) -> Bools:
        grid, inside = self.clearance, self.scene.indoors
        if inside is None:
            return np.broadcast_to(True, grid.values.shape)
        rows, columns = (
            np.rint((start + grid.cell * np.arange(count)) / inside.cell).astype(int).clip(0, limit - 1)
            for start, count, limit in zip(
                (grid.x - inside.x, grid.y - inside.y), grid.values.shape, inside.values.shape, strict=True
            )
        )
        return (inside.values > 0)[np.ix_(rows, columns)]

    @property
    def _standing_room(self) -> Bools:
        return self.indoors & (self.distances.values >= self.footprint.radius + ROOMY_GAP)

    def islands(self) -> tuple[Array, Array]:
        """The connected spaces in which the body has room to spare.

        Returns each node's island, counted from 1, and by that number how many of an island's nodes are indoors, with
        room to turn.
        """
        islands, count = ndimage.label(self.clearance.values >= self.footprint.radius + ROOMY_GAP)
        return islands, np.bincount(islands[self._standing_room], minlength=count + 1)


def check_area(size: Floats, name: object) -> None:
    require(
        size[0] * size[1] <= MAX_AREA,
        f"{name} is {size[0]:,.0f} x {size[1]:,.0f} m, over the limit of {MAX_AREA:,.0f} square metres; "
        "if its unit is not the metre, give --scale",
    )


def close_cracks(supported: Bools) -> Bools:
    return ndimage.minimum_filter(ndimage.maximum_filter(supported, 3), 3)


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
