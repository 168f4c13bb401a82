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
_LEAST_LENGTH = 3.0
"""Metres. Anything shorter is an object and not a building."""


def rotation(up: str) -> Floats:
    """The matrix that turns a file's points so that its `up` becomes Z."""
    axes = np.array(_AXES[up])
    return np.eye(3)[np.abs(axes) - 1] * np.sign(axes)[:, None]


def find_up(triangles: Floats, declared: str | None, unit: float | None, name: object) -> str:
    """A building is lower than it is wide, and what is in it stands on something."""
    surfaces = Surfaces(triangles)
    points = surfaces.points(_POINTS)
    low, high = np.quantile(points, [0.001, 0.999], axis=0)
    size = (high - low).clip(1e-6 * (high - low).max())
    if declared and unit and 0.9 < size.max() * unit < _LEAST_LENGTH:
        return declared

    cell = max(math.sqrt(12 * surfaces.areas.sum() / _POINTS), size.max() / 400)
    voxels, _ = np.histogramdd(
        points, [np.arange(a - cell / 2, b + cell, cell) for a, b in zip(low, high, strict=True)]
    )
    layers = {axis: np.moveaxis(voxels > 0, k, 0) for k, axis in enumerate("xyz")}
    floating = {axis: _floating(layers[axis]) for axis in layers}
    height = dict(zip("xyz", size.tolist(), strict=True))
    doubt = {axis: math.log((floating[axis] + 0.03) * height[axis]) for axis in layers}
    # Next to no file has X up, and one that declares nothing is as likely to have Y up as Z.
    doubt["x"] += 0.5 * (declared != "x")
    best, second, _ = sorted(doubt, key=doubt.__getitem__)
    rival = declared or second
    margin = doubt[rival] - doubt[best]
    if declared and margin < 0.25:
        best = declared
    else:
        clear = floating[best] < floating[rival] - 0.005 or height[rival] > 3 * height[best]
        require(
            margin > (0.7 if declared else 0.3) and (clear or not declared),
            f"{name} {f'declares {declared.upper()} up' if declared else 'declares no up axis'}, and its shape "
            f"({' x '.join(f'{side:.3g}' for side in size)}) leaves open whether {rival.upper()} or {best.upper()} is "
            f"up: give --up {rival} or --up {best}",
        )
    require(
        floating[best] < 1.4 * _floating(layers[best][::-1]) + 0.04,
        f"{name} seems upside down with {best.upper()} up, since its contents would hang from the ceiling: "
        f"give --up=-{best}, or --up {best} if they do",
    )
    return best


def find_scale(upright: Floats, declared: float | None, units: tuple[str, ...], name: object) -> float:
    """Metres in the unit of triangles that have Z up, from the height of their tallest storey."""
    surfaces = Surfaces(upright)
    low, high = surfaces.wall_box
    levels = surfaces.levels((high[2] - low[2]) / 100, 0.3 * surfaces.base)
    storey = float(np.diff(np.clip([low[2], *levels, high[2]], low[2], high[2])).max())
    length = float(np.subtract(*surfaces.box[::-1]).max())
    if not storey:
        return declared or 1.0
    if declared and 0.1 <= storey * declared <= _ANY_STOREY[1] and length * declared > 0.9:
        return declared

    def gives(unit: str, heights: tuple[float, float]) -> bool:
        return heights[0] <= storey * UNITS[unit] <= heights[1] and length * UNITS[unit] >= _LEAST_LENGTH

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


def _floating(layers: Bools) -> float:
    """The share of the voxels, in layers from the bottom up, that no column joins to the ground or to a wide slab."""
    filled = layers.mean((1, 2))
    ground = (filled >= 0.25 * np.median(filled[filled > 0])).argmax()
    borne, count = layers[0], 0
    for k, layer in enumerate(layers):
        borne = layer if k <= ground + 1 or filled[k] > 0.5 else layer & borne
        count += int(borne.sum())
    return 1 - count / int(layers.sum())
