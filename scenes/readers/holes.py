"""Closing the small holes that a scanner leaves in a floor."""

import numpy as np

from navol.scenes.floor import close_cracks
from navol.scenes.masks import grow, regions, select, shrink
from navol.scenes.raster import Lattice, tiles
from navol.scenes.readers.surfaces import Surfaces
from navol.scenes.scene import Scene, painted

_WIDEST, _LARGEST = 0.4, 0.75
"""Metres across a hole that is closed, and its square metres."""
STEP = 0.06
"""Metres above and below its height within which a surface is the floor, before any robot is known."""
_DROP = 2.0
"""Metres below the floor in which a surface shows a hole to be a pit or a stair."""
_COLOUR = (150, 150, 150)


def patches(surfaces: Surfaces, floor_z: float, lattice: Lattice) -> tuple[Scene, int]:
    """Tiles over the holes, and how many holes there are. Cameras must see the tiles, or they would see a drop."""
    triangles = surfaces.triangles
    ground = close_cracks(lattice.cover(triangles, floor_z - STEP, floor_z + STEP))
    if not ground.any():
        return painted("", triangles[:0], _COLOUR), 0
    # A scan has no floor under its walls, so those part a hole from the void outside.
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
    # A node more all round reaches the rim, and a little lower leaves the floor itself on top.
    boxes = lattice.rectangles(grow(select(holes, closed), 1))
    return painted("", tiles(boxes, floor_z - 0.005), _COLOUR), int(closed.sum())
