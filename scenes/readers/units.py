"""Detects the unit of a mesh file. The declared unit is used unless the size of the scene contradicts it."""

import numpy as np
from scipy.spatial import ConvexHull

from navol.arrays import Bools, Floats
from navol.errors import NavolError
from navol.scenes.readers.source import UNITS
from navol.scenes.readers.surfaces import Surfaces

LEAST_LENGTH = 3.0
"""The least length of a building, in metres. Anything shorter is taken for an object."""
# Ranges of storey heights, in metres from a floor to the next level or to the top of the walls.
_ORDINARY_STOREY = (2.0, 5.5)
_ROOM_OR_HALL = (2.0, 25.0)
_ANY_STOREY = (0.3, 25.0)
_TALLEST_ROOM, _TALLEST_HALL = 3.3, 15.0
"""Heights in metres that few rooms, and few halls, exceed."""
_POINTS = 20_000


def find_scale(surfaces: Surfaces, declared: float | None, units: tuple[str, ...], name: object) -> float:
    """Return the length of the file's unit in metres, judged by the height of the tallest storey.

    `surfaces` must have Z up. Raises NavolError if the unit is ambiguous.
    """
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
        unit for unit in units if gives(unit, _ANY_STOREY if unit in metric else _ROOM_OR_HALL)
    ]
    # A room in centimetres has the numbers of a hall in inches.
    may_be_inches = "inches" in units and gives("inches", _ROOM_OR_HALL)
    if "centimetres" in fitting and may_be_inches and storey * UNITS["centimetres"] >= _ORDINARY_STOREY[0]:
        fitting = [unit for unit in fitting if unit != "inches"]
        if len(fitting) > 1 or not _plainly_centimetres(surfaces, bottom, top):
            fitting.append("inches")
    if len(fitting) == 1 and fitting[0] in metric:
        return UNITS[fitting[0]]
    claim = f"would be {storey * declared:.3g} m from floor to ceiling" if declared else "declares no unit"
    choices = " or ".join(f"--scale {UNITS[unit]:g} for {unit} ({storey * UNITS[unit]:.1f} m high)" for unit in fitting)
    raise NavolError(
        f"{name} {claim}, and a storey of {storey:.3g} units in a length of {length:.3g} leaves its unit ambiguous: "
        f"give {choices or '--scale, the metres in that unit'}"
    )


def _plainly_centimetres(surfaces: Surfaces, bottom: float, top: float) -> bool:
    """Whether there is evidence, besides the storey's height, that the unit is centimetres and not inches.

    People draw walls with round heights, so a unit in which they are round is probably the right one. If that does not
    decide, doors, rooms and furniture suggest a home or an office (centimetres), and one empty space suggests a hall
    (inches).
    """
    if not surfaces.upright.any():
        return False
    walls, areas = surfaces.triangles[surfaces.upright], surfaces.areas[surfaces.upright]
    widths = np.linalg.norm(np.ptp(walls[..., :2], axis=1), axis=1)
    if _has_doors(walls[(widths > 60) & (widths < 200)], bottom, top):
        return True
    storey = top - bottom
    drawn = float(np.quantile(np.ptp(walls[..., 2], axis=1), 0.8, weights=areas, method="inverted_cdf"))
    height = drawn if drawn > storey / 2 else storey  # The triangles of a scan are not its walls.
    in_centimetres = np.average(_is_multiple(widths, 10), weights=areas)
    in_inches = np.average(_is_round_in_inches(widths), weights=areas)
    round_centimetres = _is_multiple(height, 5 if in_centimetres > 0.5 else 10)
    if _is_round_in_inches(height):
        return bool(round_centimetres and (in_centimetres > in_inches or _has_rooms(surfaces, bottom, top)))
    if round_centimetres or storey * UNITS["inches"] > _TALLEST_HALL or _has_rooms(surfaces, bottom, top):
        return True
    low = height * UNITS["centimetres"] <= _TALLEST_ROOM
    length = float(np.subtract(*surfaces.wall_box[::-1])[:2].max())
    return (low or length > 3 * height) and _is_furnished(surfaces, bottom, top)


def _is_multiple(values: Floats | float, step: float) -> Bools:
    return np.abs(values - step * np.round(values / step)) < 0.01


def _is_round_in_inches(values: Floats | float) -> Bools:
    """Whether each length, read as inches, is a whole number of feet or of decimetres."""
    return _is_multiple(values, 12) | _is_multiple(values, 0.1 / UNITS["inches"])


def _has_doors(pieces: Floats, bottom: float, top: float) -> bool:
    """Whether any pieces of wall are lintels: from the height of a door, in centimetres, up to the ceiling."""
    lows, highs = pieces[..., 2].min(1) - bottom, pieces[..., 2].max(1) - bottom
    return bool(((lows >= 195) & (lows <= 225) & (highs > lows + 10) & (highs > 0.9 * (top - bottom))).any())


def _has_rooms(surfaces: Surfaces, bottom: float, top: float) -> bool:
    """Whether walls well inside the outline go all the way up. Racks end lower, and trusses begin higher."""
    points = surfaces.points(_POINTS, surfaces.upright)[0]
    shares = (points[:, 2] - bottom) / (top - bottom)
    for low in (0.4, 0.7, 0.88):
        cut = points[(shares > low) & (shares < low + 0.08), :2]
        if len(cut) < 20:
            return False
        sides = ConvexHull(cut, qhull_options="QJ").equations
        depths = -(cut @ sides[:, :2].T + sides[:, 2]).max(1)
        if np.mean(depths > (top - bottom) / 4) < 0.06:
            return False
    return True


def _is_furnished(surfaces: Surfaces, bottom: float, top: float) -> bool:
    """Whether things of many heights stand in a storey."""
    heights = (surfaces.triangles[surfaces.flat, 0, 2] - bottom) / (top - bottom)
    return len(np.unique((50 * heights[(heights > 0.05) & (heights < 0.85)]).astype(int))) >= 5
