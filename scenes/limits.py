"""How large a floor may be."""

import numpy as np

from navol.arrays import Floats
from navol.errors import require

MAX_AREA = 40_000.0
"""The largest floor area of one storey, in square metres."""
MAX_EXTENT = 400_000.0
"""The largest area of a floor's bounding rectangle, in square metres. Most of it may be empty."""
MAX_DISTANCE = 20_000.0
"""The largest distance from the origin, in metres. Beyond it, float32 is coarser than 2 mm."""
_WRONG_UNIT = "if its unit is not the metre, give --scale, and otherwise cut it into parts"


def check_area(area: float, name: object, advice: str = _WRONG_UNIT) -> None:
    require(
        area <= MAX_AREA, f"{name} has {area:,.0f} square metres of floor, over the limit of {MAX_AREA:,.0f}: {advice}"
    )


def check_extent(low: Floats, high: Floats, name: object, advice: str = _WRONG_UNIT) -> None:
    """Raise NavolError if the rectangle with the corners `low` and `high` (2,) is larger than `MAX_EXTENT`."""
    length, width = high - low
    require(
        length * width <= MAX_EXTENT,
        f"{name} spreads over {length:,.0f} x {width:,.0f} m, over the limit of {MAX_EXTENT:,.0f} square metres for "
        f"the rectangle around a floor: {advice}",
    )


def check_distance(low: Floats, high: Floats, name: object) -> None:
    distance = np.abs([low, high]).max()
    require(
        distance <= MAX_DISTANCE,
        f"{name} lies {distance / 1000:,.0f} km from its origin, over the limit of {MAX_DISTANCE / 1000:.0f}: "
        "export it in local coordinates",
    )
