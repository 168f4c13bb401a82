"""Finding the floor in a heap of triangles."""

from dataclasses import replace

import numpy as np

from navol.arrays import Floats
from navol.errors import require
from navol.scenes.scene import Scene, area_vectors, join
from navol.scenes.solids import Solid, solids_to_scene

_PLANE_MARGIN = 3.0
"""Metres by which the plane under a scene with no floor mesh reaches past it."""
_LEVEL = 0.02
"""Metres within which flat surfaces count as one level."""
_SLAB = 0.4
"""The thickest floor slab, in metres."""


def settle(scene: Scene, floor_z: float | None = None) -> Scene:
    """Set the floor's height, to that of the lowest storey unless given. A scene with no floor mesh gets a plane."""
    vectors = area_vectors(scene.triangles.astype(np.float64))
    areas = np.linalg.norm(vectors, axis=1)
    require(areas.sum() > 0, f"{scene.name} has no surfaces")
    # Quantiles by area, so that a small stray object far away does not count as part of the building.
    corners, weights = scene.triangles.reshape(-1, 3), areas.repeat(3)
    low, high = np.quantile(corners, [0.001, 0.999], axis=0, weights=weights, method="inverted_cdf")
    size = high - low
    require(
        size[2] <= 2 * size[:2].min(),
        f"{scene.name} would be {size[2]:.1f} m tall on a base of {size[0]:.1f} x {size[1]:.1f} m, so it seems to lie "
        f"on its side: name the file's up axis with --up (Z-up files need --up z)",
    )

    flat = np.abs(vectors[:, 2]) > 0.97 * areas
    floors = _wide_levels(scene.triangles[flat, :, 2].mean(1), areas[flat], size[0] * size[1])
    if floor_z is None:
        found = _lowest_floor(floors, float(high[2]))
        if found is not None:
            return replace(scene, floor_z=found)
        floor_z = float(low[2])
    elif any(abs(height - floor_z) < _SLAB for height, _ in floors):
        return replace(scene, floor_z=floor_z)
    (x, y), (length, width) = (low + high)[:2] / 2, size[:2] + 2 * _PLANE_MARGIN
    plane = solids_to_scene("", [Solid(x, y, 0, length, width, floor_z - 0.1, floor_z, finish=2)])
    return join(scene.name, [scene, plane], floor_z)


def _wide_levels(heights: Floats, areas: Floats, base: float) -> list[tuple[float, float]]:
    """(height, area) of the levels that cover a fair share of the building's base, from the bottom up."""
    if not len(heights):
        return []
    order = heights.argsort()
    heights, total = heights[order], np.concatenate([[0], areas[order].cumsum()])
    ends = heights.searchsorted(heights + 2 * _LEVEL, "right")
    covered = total[ends] - total[:-1]
    levels = []
    while covered[best := covered.argmax()] > 0.15 * base:
        middle = total.searchsorted(total[best] + covered[best] / 2) - 1
        levels.append((float(heights[middle]), float(covered[best])))
        covered[np.abs(heights - heights[best]) <= 2 * _LEVEL] = 0
    return sorted(levels)


def _lowest_floor(levels: list[tuple[float, float]], top: float) -> float | None:
    """The upper face of the lowest slab, unless that is the roof of a building with no floor."""
    if not levels:
        return None
    bottom, area = levels[0]
    if top - bottom < _SLAB:
        return None
    return max(height for height, covered in levels if height - bottom < _SLAB and covered > 0.6 * area)
