"""Closing the small holes that a scanner leaves in a floor."""

import numpy as np

from navol.scenes.floor import close_cracks
from navol.scenes.masks import grow, regions, select, shrink
from navol.scenes.raster import Lattice, tiles
from navol.scenes.readers.surfaces import Surfaces
from navol.scenes.scene import Scene, painted

_WIDEST, _LARGEST = 0.4, 0.75
"""The greatest width, in metres, and the greatest area, in square metres, of a hole that is closed."""
STEP = 0.06
"""A surface within this many metres of a floor's height is part of it. It is used before the robot is known."""
_DROP = 2.0
"""A hole with a surface up to this many metres below it is a pit or a stair, and stays open."""
_COLOUR = (150, 150, 150)


def patches(surfaces: Surfaces, floor_z: float, lattice: Lattice) -> tuple[Scene, int]:
    """Return tiles that cover the small holes in the floor at `floor_z`, and the number of holes.

    The tiles are visible geometry, since cameras would otherwise see a drop there.
    """
    triangles = surfaces.triangles
    ground = close_cracks(lattice.cover(triangles, floor_z - STEP, floor_z + STEP))
    if not ground.any():
        return painted("", triangles[:0], _COLOUR), 0
    # A scan has no floor under its walls, so the walls separate a hole from the void outside.
    clear = ~lattice.touch(triangles, floor_z + STEP, floor_z + 0.3)
    missing = clear & ~ground
    wide = shrink(missing, lattice.nodes(_WIDEST / 2))
    holes, sizes = regions(missing & ~wide)
    small = sizes * lattice.cell**2 <= _LARGEST
    small[holes[grow(wide, 1) & ~wide]] = False
    small[holes[lattice.cover(triangles[surfaces.facing_up], floor_z - _DROP, floor_z - STEP) & missing]] = False
    small[0] = small[holes[0, 0]] = False
    beside_floor = np.zeros_like(small)
    # The strip of a slab that lies inside a hollow wall is too narrow to count.
    beside_floor[holes[grow(shrink(ground & clear, 1), 2) & missing]] = True
    closed = small & beside_floor
    # The tiles are one node wider, to reach the rim, and a little lower, so that the real floor stays on top.
    boxes = lattice.rectangles(grow(select(holes, closed), 1))
    return painted("", tiles(boxes, floor_z - 0.005), _COLOUR), int(closed.sum())
