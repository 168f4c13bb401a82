"""What the unit of a mesh file is. What the file declares stands unless its size belies it."""

import numpy as np
from scipy.spatial import ConvexHull

from navol.arrays import Bools, Floats
from navol.errors import NavolError
from navol.scenes.readers.source import UNITS
from navol.scenes.readers.surfaces import Surfaces

LEAST_LENGTH = 3.0
"""Metres. Anything shorter is an object and not a building."""
_ORDINARY_STOREY, _ROOM_OR_HALL, _ANY_STOREY = (2.0, 5.5), (2.0, 25.0), (0.3, 25.0)
"""Metres from a floor to the next level, or to the top of the walls."""
_TALLEST_ROOM, _TALLEST_HALL = 3.3, 15.0
"""Metres. Few are taller."""
_POINTS = 20_000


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
    """Whether more than its height speaks for centimetres and against inches.

    People draw walls of round heights, so a unit in which they are round is likely the right one. Where that does not
    decide, doors, rooms and furniture speak for a home or an office, and one bare space for a hall.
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
    """Whole feet, or whole decimetres that were converted."""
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
