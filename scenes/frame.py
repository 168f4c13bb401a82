"""Which way is up in a mesh file, and what its unit is. What the file declares stands unless its shape belies it."""

import math

import numpy as np

from navol.arrays import Bools, Floats
from navol.errors import NavolError, require
from navol.scenes.source import UNITS
from navol.scenes.surfaces import Surfaces

# The file's axes that become the world's x, y and z, counted from 1 so that they can carry a sign.
_AXES = {"x": (2, 3, 1), "y": (1, -3, 2), "z": (1, 2, 3), "-x": (2, -3, -1), "-y": (1, 3, -2), "-z": (1, -2, -3)}
_POINTS = 300_000
_ORDINARY_STOREY, _ANY_STOREY = (2.0, 5.5), (0.3, 25.0)
"""Metres from a floor to the next level, or to the top of the walls."""
LEAST_LENGTH = 3.0
"""Metres. Anything shorter is an object and not a building."""


def rotation(up: str) -> Floats:
    """The matrix that turns a file's points so that its `up` becomes Z."""
    axes = np.array(_AXES[up])
    return np.eye(3)[np.abs(axes) - 1] * np.sign(axes)[:, None]


def find_up(surfaces: Surfaces, declared: str | None, unit: float | None, name: object) -> str:
    """A building is lower than it is wide, and what is in it stands on something."""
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
    doubt = {axis: math.log((floating[axis] + 0.03) * height[axis]) for axis in layers}
    # Next to no file has X up, and one that declares nothing is as likely to have Y up as Z.
    doubt["x"] += 0.5 * (declared != "x")
    best, second, _ = sorted(doubt, key=doubt.__getitem__)
    if declared and doubt[declared] < doubt[best] + 0.25:
        best, second = declared, min(set(layers) - {declared}, key=floating.__getitem__)
        settled = floating[best] < 3 * floating[second] + 0.01 or height[second] > 2 * height[best]
    elif declared:
        second = declared
        better = floating[best] < floating[second] - 0.005 or height[second] > 3 * height[best]
        settled = better and height[second] > 1.2 * height[best] and doubt[second] > doubt[best] + 0.7
    else:
        settled = doubt[second] > doubt[best] + 0.3
    one, other = sorted([best, second])
    require(
        settled,
        f"{name} declares {declared.upper() + ' up' if declared else 'no up axis'}, and its shape "
        f"({' x '.join(f'{side:.3g}' for side in size)}) leaves open whether {one.upper()} or {other.upper()} is up: "
        f"give --up {one} or --up {other}",
    )
    require(
        not _is_top_heavy(points @ rotation(best)[2], *surfaces.turned(rotation(best)).tallest_storey()),
        f"{name} seems upside down with {best.upper()} up, since its contents would hang from the ceiling: "
        f"give --up=-{best}, or --up {best} if they do",
    )
    return best


def find_scale(surfaces: Surfaces, declared: float | None, units: tuple[str, ...], name: object) -> float:
    """Metres in the unit of surfaces that have Z up, from the height of their tallest storey."""
    bottom, top = surfaces.tallest_storey()
    storey = top - bottom
    length = float(np.subtract(*surfaces.box[::-1]).max())
    if not storey:
        return declared or 1.0
    if declared and 0.1 <= storey * declared <= _ANY_STOREY[1] and length * declared > 0.9:
        return declared

    def gives(unit: str, heights: tuple[float, float]) -> bool:
        return heights[0] <= storey * UNITS[unit] <= heights[1] and length * UNITS[unit] >= LEAST_LENGTH

    metric = [unit for unit in units if unit.endswith("metres")]
    fitting = [unit for unit in metric if gives(unit, _ORDINARY_STOREY)] or [
        unit for unit in units if gives(unit, _ANY_STOREY if unit in metric else _ORDINARY_STOREY)
    ]
    if len(fitting) == 1:
        return UNITS[fitting[0]]
    claim = f"would be {storey * declared:.3g} m from floor to ceiling" if declared else "declares no unit"
    choices = " or ".join(f"--scale {UNITS[unit]:g} for {unit} ({storey * UNITS[unit]:.1f} m high)" for unit in fitting)
    raise NavolError(
        f"{name} {claim}, and a storey of {storey:.3g} units in a length of {length:.3g} does not settle its unit: "
        f"give {choices or '--scale, the metres in that unit'}"
    )


def _is_top_heavy(heights: Floats, bottom: float, top: float) -> bool:
    """Whether a storey has far more surface under its ceiling than at the height of furniture."""
    lower, _, upper = np.histogram(heights, bottom + (top - bottom) * np.array([0.08, 0.42, 0.58, 0.92]))[0]
    return upper > 1.4 * lower + 100


def _storeys(layers: Bools) -> int:
    """How many storeys the layers hold, if three or more lie evenly between slabs, and otherwise 1."""
    slabs = np.flatnonzero(layers.mean((1, 2)) > 0.75)
    gaps = np.diff(slabs)
    gaps = gaps[gaps > gaps.max(initial=0) / 3]
    return len(gaps) if len(gaps) >= 3 and np.ptp(gaps) <= 1 + 0.1 * gaps.max() else 1


def _floating(walls: Bools, layers: Bools) -> float:
    """The share of the upright voxels, in layers from the bottom up, that no column joins to the ground or a slab."""
    slabs, lengths = layers.mean((1, 2)) > 0.5, walls.sum((1, 2))
    ground = (lengths >= 0.3 * lengths.max()).argmax()
    borne, count = layers[0], 0
    for k, layer in enumerate(layers):
        borne = layer if k <= ground + 1 or slabs[k] else layer & borne
        count += int((walls[k] & ~borne).sum())
    return count / max(int(lengths.sum()), 1)
