"""Closing the small holes that a scanner leaves in a floor."""

import numpy as np
from scipy import ndimage

from navol.scenes.floor import close_cracks
from navol.scenes.raster import Lattice, rectangles, tiles
from navol.scenes.scene import Scene, painted
from navol.scenes.surfaces import Surfaces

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
    holes, count = ndimage.label(~ground & ~lattice.touch(triangles, floor_z + STEP, floor_z + 0.3))
    small = np.bincount(holes.ravel(), minlength=count + 1) * lattice.cell**2 <= _LARGEST
    small[holes[ndimage.minimum_filter(holes > 0, round(_WIDEST / lattice.cell) + 1)]] = False
    small[holes[lattice.cover(triangles[surfaces.facing_up], floor_z - _DROP, floor_z - STEP)]] = False
    small[0] = small[holes[0, 0]] = False
    beside_floor = np.zeros_like(small)
    beside_floor[holes[ndimage.maximum_filter(ground, 3)]] = True
    closed = small & beside_floor
    # A node more all round reaches the rim, and a little lower leaves the floor itself on top.
    boxes = (rectangles(ndimage.maximum_filter(closed[holes], 3)) - 0.5) * lattice.cell + [lattice.x, lattice.y] * 2
    return painted("", tiles(boxes, floor_z - 0.005), _COLOUR), int(closed.sum())
