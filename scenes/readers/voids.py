"""The places inside a building's walls that have no floor."""

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.scenes.masks import grow, regions, select, shrink
from navol.scenes.raster import Lattice


class Voids:
    """The connected regions that are `enclosed` and have no `ground`, and what borders them at the floor's height."""

    def __init__(self, enclosed: Bools, ground: Bools, walls: Floats, floor_z: float, lattice: Lattice) -> None:
        feet = lattice.touch(walls, floor_z + 0.1, floor_z + 0.2)
        slabs = grow(shrink(ground & ~feet, 2), 2)  # The underside of a wall is no floor.
        void = enclosed & ~feet & ~grow(slabs | ground & ~feet, 1)
        self._labels, sizes = regions(void)
        self.areas: Floats = sizes * lattice.cell**2
        """The area of each void in square metres, by its label. Label 0 is the background."""
        at_wall = void & grow(feet, 1)
        at_edge = void & grow(slabs, 2) & ~at_wall
        border = np.maximum(self.count(at_wall | at_edge), 1)
        self.open_share: Floats = self.count(at_edge) / border
        """For each void, the share of its border along which the robot could drive off the floor."""
        self._border, self._bare_walls = border, at_wall & ~grow(slabs, lattice.nodes(0.8))

    def bare_wall_share(self, where: Bools | bool = True) -> Floats:
        """Return the share of each void's border that is wall with no floor on either side, within the mask `where`."""
        return self.count(self._bare_walls & where) / self._border

    def count(self, nodes: Bools) -> Array:
        """How many of the nodes lie in each void."""
        return np.bincount(self._labels[nodes], minlength=len(self.areas))

    def nodes(self, chosen: Bools) -> Bools:
        return select(self._labels, chosen)

    @property
    def missing_area(self) -> float:
        """The area, in square metres, of the voids inside the building. A closed courtyard or shaft is not counted."""
        return float(self.areas[(self.open_share > 0) | (self.bare_wall_share() > 0.1)].sum())
