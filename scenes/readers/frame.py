"""Detects the up axis of a mesh file. The declared axis is used unless the geometry contradicts it."""

import math

import numpy as np
from scipy import ndimage

from navol.arrays import Bools, Floats
from navol.errors import require
from navol.scenes.masks import grow, regions
from navol.scenes.raster import Lattice
from navol.scenes.readers.surfaces import Surfaces
from navol.scenes.readers.units import LEAST_LENGTH

# The file's axes that become the world's x, y and z, counted from 1 so that they can carry a sign.
_AXES = {"x": (2, 3, 1), "y": (1, -3, 2), "z": (1, 2, 3), "-x": (2, -3, -1), "-y": (1, 3, -2), "-z": (1, -2, -3)}
_POINTS = 300_000
_BANDS = (0.04, 0.06), (0.48, 0.5), (0.94, 0.96)
"""Bands of height, as shares of a storey: just over the floor, halfway up (only walls), and just under the ceiling."""


def rotation(up: str) -> Floats:
    """The matrix that turns a file's points so that its `up` becomes Z."""
    axes = np.array(_AXES[up])
    return np.eye(3)[np.abs(axes) - 1] * np.sign(axes)[:, None]


def find_up(surfaces: Surfaces, declared: str | None, unit: float | None, name: object) -> str:
    """Return the up axis, "x", "y" or "z". Raises NavolError if it is ambiguous, or if the scene seems upside down.

    It relies on two facts: a building is lower than it is wide, and the things in it stand on something. `declared` and
    `unit` are the file's own up axis and metres per unit, if it has them.
    """
    for turn in map(rotation, "xyz"):
        surfaces = surfaces.turned(turn).straightened().turned(turn.T)
    points, normals = surfaces.points(_POINTS)
    low, high = np.quantile(points, [0.001, 0.999], axis=0)
    size = (high - low).clip(1e-6 * (high - low).max())
    if declared and unit and 0.9 < size.max() * unit < LEAST_LENGTH:
        return declared

    cell = max(math.sqrt(12 * surfaces.areas.sum() / _POINTS), size.max() / 400)
    edges = [np.arange(a - cell / 2, b + cell, cell) for a, b in zip(low, high, strict=True)]
    voxels = np.histogramdd(points, edges)[0] > 0
    layers, floating = {}, {}
    for k, axis in enumerate("xyz"):
        walls = np.histogramdd(points[np.abs(normals[:, k]) < 0.5], edges)[0] > 0
        layers[axis] = np.moveaxis(voxels, k, 0)
        floating[axis] = _floating(np.moveaxis(walls, k, 0), layers[axis])
    height = dict(zip("xyz", size.tolist(), strict=True))
    if 2 * size.min() > np.median(size):  # It may be a tower. In a flat building, even slabs are the walls of rooms.
        height = {axis: side / _storeys(layers[axis]) for axis, side in height.items()}
    penalty = {axis: math.log((floating[axis] + 0.03) * height[axis]) for axis in layers}
    # Almost no file has X up, and one that declares nothing is as likely to have Y up as Z.
    if declared != "x":
        penalty["x"] += 0.5
    best, second, _ = sorted(penalty, key=penalty.__getitem__)
    if declared and penalty[declared] < penalty[best] + 0.25:
        best, second = declared, min(set(layers) - {declared}, key=floating.__getitem__)
        settled = floating[best] < 3 * floating[second] + 0.01 or height[second] > 2 * height[best]
    elif declared:
        second = declared
        better = floating[best] < floating[second] - 0.005 or height[second] > 3 * height[best]
        settled = better and height[second] > 1.2 * height[best] and penalty[second] > penalty[best] + 0.7
    else:
        settled = penalty[second] > penalty[best] + 0.3
        # A corridor is as wide as it is high, but only its roof can be missing, never a wall.
        roofless = [axis for axis in (best, second) if not _is_closed(layers[axis][::-1])]
        walled = [axis for axis in (best, second) if axis not in roofless and _is_closed(layers[axis])]
        if not settled and roofless and walled:
            best, second = roofless[0], walled[0]
            settled = True
    one, other = sorted([best, second])
    require(
        settled,
        f"{name} declares {declared.upper() + ' up' if declared else 'no up axis'}, and its shape "
        f"({' x '.join(f'{side:.3g}' for side in size)}) leaves open whether {one.upper()} or {other.upper()} is up: "
        f"give --up {one} or --up {other}",
    )
    standing = surfaces.turned(rotation(best))
    storey = standing.tallest_storey()
    require(
        not (_is_top_heavy(points @ rotation(best)[2], *storey) or _furniture_hangs(standing, *storey)),
        f"{name} seems upside down with {best.upper()} up, since its contents would hang from the ceiling: "
        f"give --up=-{best}, or --up {best} if they do",
    )
    return best


def _is_top_heavy(heights: Floats, bottom: float, top: float) -> bool:
    """Whether a storey has far more surface under its ceiling than at the height of furniture."""
    lower, _, upper = np.histogram(heights, bottom + (top - bottom) * np.array([0.08, 0.42, 0.58, 0.92]))[0]
    return upper > 1.4 * lower + 100


def _furniture_hangs(surfaces: Surfaces, bottom: float, top: float) -> bool:
    """Whether broad things hang from the top of a storey, as deep as a table is high, while almost none stand.

    Lamps and beams are narrower, ducts and lowered ceilings are larger, and a gallery is not fixed from above.
    """
    height = top - bottom
    if not height:
        return False
    flats, areas = surfaces.triangles[surfaces.flat], surfaces.areas[surfaces.flat]
    shares = (flats[:, 0, 2] - bottom) / height
    longest = np.linalg.norm(flats - np.roll(flats, 1, axis=1), axis=2).max(1)
    broad = (2 * areas > 0.18 * height * longest) & (longest < 1.3 * height)
    low, high = broad & (shares > 0.1) & (shares < 0.45), broad & (shares > 0.55) & (shares < 0.85)
    if not 4 * areas[low].sum() < areas[high].sum() < 0.25 * surfaces.base:
        return False
    first, last = surfaces.wall_box
    lattice = Lattice.over(first, last, max(height / 25, (last - first).max() / 2000))
    walls = surfaces.triangles[surfaces.upright]
    over_floor, middle, under_ceiling = (lattice.touch(walls, *(bottom + height * np.array(band))) for band in _BANDS)
    sills, hangers = (nodes & ~grow(middle, 2) for nodes in (over_floor, under_ceiling))
    things, sizes = regions(lattice.touch(flats[high], bottom, top))
    if lattice.area(hangers & ~grow(things > 0, 2)) > 1.1 * lattice.area(sills):
        return False  # Its doors have lintels, so it is the right way up.
    # A table has a leg at each corner, and a lamp has one cord.
    fixed = np.bincount(things[hangers], minlength=len(sizes)) >= 12
    return bool(sizes[fixed].sum() > sizes.sum() / 2)


def _is_closed(layers: Bools) -> bool:
    """Whether a slab or a wall fills the first layers."""
    return bool(layers[:3].any(0).mean() > 0.75)


def _storeys(layers: Bools) -> int:
    """How many storeys the layers hold, if three or more lie evenly between slabs, and otherwise 1."""
    slabs = np.flatnonzero(layers.mean((1, 2)) > 0.75)
    gaps = np.diff(slabs)
    gaps = gaps[gaps > gaps.max(initial=0) / 3]
    return len(gaps) if len(gaps) >= 3 and np.ptp(gaps) <= 1 + 0.1 * gaps.max() else 1


def _floating(walls: Bools, layers: Bools) -> float:
    """Return the share of the wall voxels that no column of voxels joins to the ground or to a slab.

    The first axis of `walls`, and of `layers` which has all the voxels, is the candidate up axis.
    """
    slabs, lengths = layers.mean((1, 2)) > 0.5, walls.sum((1, 2))
    # The floor of a building fills little of the land around it.
    for building in ndimage.find_objects(walls[len(walls) // 2 :].any(0).view(np.uint8)):
        slabs |= layers[:, *building].mean((1, 2)) > 0.5
    ground = (lengths >= 0.3 * lengths.max()).argmax()
    supported, count = layers[0], 0
    for k, layer in enumerate(layers):
        supported = layer if k <= ground + 1 or slabs[k] else layer & supported
        count += int((walls[k] & ~supported).sum())
    return count / max(int(lengths.sum()), 1)
