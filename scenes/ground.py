"""Finding the floors in a heap of triangles."""

import numpy as np
from scipy import ndimage

from navol.arrays import Floats
from navol.errors import require
from navol.scenes.indoors import find_indoors
from navol.scenes.raster import Lattice
from navol.scenes.scene import Scene
from navol.scenes.solids import Solid, solids_to_scene
from navol.scenes.surfaces import Surfaces

SAME_STOREY = 0.4
"""Metres within which a height that is given for a floor means a storey that was found."""
PLANE_MARGIN = 3.0
"""Metres by which the plane under a scene with no floor mesh reaches past it."""
_LEVEL = 0.04
"""Metres within which flat surfaces count as one level."""
_HEADROOM = 1.5
_STEEPEST = 0.08
_LEAST_WIDTH = 2.5
"""Metres across the widest place on an upper storey. The top of a rack is narrower."""


def find_tilt(surfaces: Surfaces) -> Floats | None:
    """The rise per metre along x and y of floors that lean by a few degrees, as those of a scan do."""
    (low, high), tilt = surfaces.wall_box, np.zeros(2)
    points = surfaces.points(4000, surfaces.flat)[0] if surfaces.flat.any() else np.empty((0, 3))
    points = points[((points >= low) & (points <= high))[:, :2].all(1)]
    if len(points) < 100:
        return None

    def sharpness(tilt: Floats, thickness: float) -> int:
        heights = np.sort(points[:, 2] - points[:, :2] @ tilt)
        return int((heights.searchsorted(heights + thickness) - np.arange(len(heights))).sum())

    for reach in _STEEPEST / 3.0 ** np.arange(6):
        thickness = max(reach * (high - low)[:2].max() / 3, _LEVEL / 4)
        tries = tilt + reach * (np.indices((7, 7)).reshape(2, -1).T / 3 - 1)
        tilt = tries[np.argmax([sharpness(guess, thickness) for guess in tries])]
    return tilt if sharpness(tilt, _LEVEL) > 1.3 * sharpness(np.zeros(2), _LEVEL) else None


def find_floors(surfaces: Surfaces, lattice: Lattice) -> list[float]:
    """The height of each storey's floor, from the bottom up. There are none in a scene with no floor mesh."""
    walls, flats, tops = (surfaces.triangles[kind] for kind in (surfaces.upright, surfaces.flat, surfaces.facing_up))
    footing = surfaces.footing
    rooms: dict[float, float] = {}  # By height, the square metres indoors that have headroom.
    sides_are_right = False
    for height in surfaces.levels(_LEVEL, 0.1 * surfaces.base):
        ground, upper_side = (lattice.cover(kind, height - _LEVEL, height + _LEVEL) for kind in (flats, tops))
        area = lattice.area(ground)
        wide, faces_up = area > 0.4 * surfaces.base, lattice.area(upper_side) > area / 2
        # What faces down is a ceiling or the underside of furniture, unless the file is careless about sides.
        if not faces_up and (sides_are_right or not wide):
            continue
        free = ground & ~lattice.cover(flats, height + _LEVEL, height + _HEADROOM)
        if height > footing + SAME_STOREY:
            # A roof has nothing on it but a parapet, and the tops of furniture are narrow.
            rise = height + (_HEADROOM if rooms else 0.1)
            borne = lattice.touch(walls, rise, rise + 0.1) & ndimage.maximum_filter(ground, 5)
            broad = ndimage.minimum_filter(free, round(_LEAST_WIDTH / lattice.cell), mode="constant").any()
            if not (lattice.area(borne) > 1 and broad and (wide or rooms)):
                continue
        inside = find_indoors(walls, flats, height, ground, lattice)
        room = lattice.area(free if inside is None else free & inside)
        if room > 0.05 * min(surfaces.base, area):
            rooms[height] = room
            sides_are_right |= faces_up
    return [z for z in rooms if z == max((near for near in rooms if abs(near - z) < _HEADROOM), key=rooms.__getitem__)]


def has_ground(surfaces: Surfaces, height: float) -> bool:
    return any(abs(level - height) <= 2 * _LEVEL for level in surfaces.levels(_LEVEL, 0.05 * surfaces.base))


def plane_height(surfaces: Surfaces, lattice: Lattice, name: object) -> float:
    """Where a scene with no floor mesh stands."""
    footing, lowest = surfaces.footing, float(surfaces.box[0][2])
    middle = (footing + surfaces.wall_box[1][2]) / 2
    low_surfaces = lattice.cover(surfaces.triangles[surfaces.facing_up], lowest - _LEVEL, middle)
    require(
        lattice.area(low_surfaces) <= 0.6 * surfaces.base,
        f"{name} has a floor that is not level, or has no headroom: give --floor with the height to drive at",
    )
    return lowest if footing - lowest < _LEVEL else footing


def plane_under(surfaces: Surfaces, height: float) -> Scene:
    low, high = surfaces.box
    (x, y), (length, width) = (low + high)[:2] / 2, (high - low)[:2] + 2 * PLANE_MARGIN
    return solids_to_scene("", [Solid(x, y, 0, length, width, height - 0.1, height, finish=2)])
