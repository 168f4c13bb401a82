"""Levels the tilted and bent floors of a scan. Only heights change, so existing maps and episodes still fit."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from navol.arrays import Array, Floats
from navol.scenes.readers.surfaces import HEADROOM, LARGE_FACE, LEVEL, Surfaces

_STEEPEST_LEAN = 0.08
_CELL = 1.0
"""Metres between the places at which a floor's height is measured."""
_STEEPEST_SAG = 0.07
"""The steepest slope, in metres per metre, that counts as one floor. A step or a wheelchair ramp is steeper."""
_POINTS_PER_CELL, _MOST_POINTS = 30, 200_000


class _Sheet(NamedTuple):
    """A continuous piece of floor without steps, as a height for each cell."""

    cells: Array
    """(N, 2) integer x and y of each cell, in units of `_CELL`."""
    heights: Floats
    bent: bool

    def height_at(self, points: Floats) -> Floats:
        """Return the sheet's height at points (..., 2). Outside the sheet it is the height of the nearest cell."""
        first = self.cells.min(0)
        known = np.full(self.cells.max(0) - first + 1, np.nan)
        known[tuple((self.cells - first).T)] = self.heights
        nearest = ndimage.distance_transform_edt(np.isnan(known), return_distances=False, return_indices=True)
        places = np.moveaxis(points / _CELL - 0.5 - first, -1, 0)
        return ndimage.map_coordinates(known[tuple(nearest)], places, order=1, mode="nearest")


def level_floors(surfaces: Surfaces, middle: Floats) -> list[str]:
    """Change the heights of the surfaces' triangles in place. Returns a note for each kind of change."""
    triangles, notes = surfaces.triangles, []
    tilt = _find_tilt(surfaces)
    sheets = _find_sheets(surfaces, np.zeros(2), middle)
    if tilt is not None:
        # A floor that sags, or has a ramp, can look tilted. So the tilt is used only if it improves the fit.
        leaning = _find_sheets(surfaces, tilt, middle)
        if not _any_bent(leaning) or _cell_count(leaning) > 1.1 * _cell_count(sheets):
            sheets = leaning
            triangles[..., 2] -= (triangles[..., :2] - middle) @ tilt
            notes.append(f"leans by {np.degrees(np.hypot(*tilt)):.1f} degrees, and is levelled about its middle")
    if _any_bent(sheets):
        _flatten(triangles, sheets)
        sag = max(np.ptp(sheet.heights) for sheet in sheets)
        notes.append(f"has a floor that bends by {100 * sag:.0f} cm, and is flattened")
    return notes


def _any_bent(sheets: list[_Sheet]) -> bool:
    return any(sheet.bent for sheet in sheets)


def _cell_count(sheets: list[_Sheet]) -> int:
    return sum(len(sheet.cells) for sheet in sheets)


def _flatten(triangles: Floats, sheets: list[_Sheet]) -> None:
    """Shift each vertex in height by the sag of the floor below it. Near the next floor up, blend to that one's sag."""
    sag = np.zeros(triangles.shape[:2])
    for sheet in sheets:
        heights = sheet.height_at(triangles[..., :2])
        own_sag = heights - np.median(sheet.heights) if sheet.bent else 0.0
        share = 1.0 if sheet is sheets[0] else (triangles[..., 2] - heights + HEADROOM).clip(0, 1)
        sag += share * (own_sag - sag)
    triangles[..., 2] -= sag


def _find_tilt(surfaces: Surfaces) -> Floats | None:
    """Return the slope (2,) along x and y of floors that are tilted by a few degrees, or None if they are level."""
    low, high = surfaces.wall_box
    tilt = np.zeros(2)
    points = surfaces.points(4000, surfaces.flat)[0] if surfaces.flat.any() else np.empty((0, 3))
    points = points[((points >= low) & (points <= high))[:, :2].all(1)]
    if len(points) < 100:
        return None

    def sharpness(tilt: Floats, thickness: float) -> int:
        heights = np.sort(points[:, 2] - points[:, :2] @ tilt)
        return int((heights.searchsorted(heights + thickness) - np.arange(len(heights))).sum())

    for reach in _STEEPEST_LEAN / 3.0 ** np.arange(6):
        thickness = max(reach * (high - low)[:2].max() / 3, LEVEL / 4)
        tries = tilt + reach * (np.indices((7, 7)).reshape(2, -1).T / 3 - 1)
        tilt = tries[np.argmax([sharpness(guess, thickness) for guess in tries])]
    matters = np.abs(tilt) @ (high - low)[:2] > LEVEL
    return tilt if matters and sharpness(tilt, LEVEL) > 1.3 * sharpness(np.zeros(2), LEVEL) else None


def _find_sheets(surfaces: Surfaces, tilt: Floats, middle: Floats) -> list[_Sheet]:
    """Return the large floors from the bottom up, with `tilt` removed. The list is empty if nothing slopes."""
    areas = surfaces.areas
    chosen = surfaces.facing_up if surfaces.has_reliable_winding else surfaces.flat
    area = areas[chosen].sum()
    if areas[chosen & ~surfaces.level].sum() <= 0.01 * area:
        return []
    count = min(round(_POINTS_PER_CELL * area / _CELL**2) + 1, _MOST_POINTS)
    points, faces = surfaces.points(count, chosen)[0], surfaces.pick(count, chosen)
    points[:, 2] -= (points[:, :2] - middle) @ tilt
    low, high = surfaces.wall_box
    within = ((points >= low) & (points <= high))[:, :2].all(1)
    if not within.any():
        return []
    cells, heights, patch_of = _patches(points[within])
    counts = np.bincount(patch_of)
    # A floor that is mostly large level faces was modelled and not scanned, so its slopes are intended.
    is_large_and_level = surfaces.level & (areas > LARGE_FACE) & ~tilt.any()
    modelled = np.bincount(patch_of, is_large_and_level[faces[within]]) / counts
    fullness = counts / (_CELL**2 * count / area)
    broad = fullness > 0.25  # This leaves out the tops of walls.
    if not broad.any():
        return []
    cells = cells[broad]
    heights = heights[broad]
    modelled = modelled[broad]
    sheet_of = _join_patches(cells, heights)
    sizes = np.bincount(sheet_of)
    # Rows of shelves and tables join up too, but fill only a part of each cell.
    sizes[np.bincount(sheet_of, fullness[broad]) < 0.6 * sizes] = 0
    is_modelled = np.bincount(sheet_of, modelled) > sizes / 2

    sheets = []
    for number in np.flatnonzero(sizes >= max(sizes.max() / 2, 9)):
        own = heights[sheet_of == number]
        bent = np.mean(np.abs(own - np.median(own)) > LEVEL) > 0.01 and not is_modelled[number]
        sheets.append(_Sheet(cells[sheet_of == number], own, bool(bent)))
    sheets.sort(key=lambda sheet: float(np.median(sheet.heights)))
    # Without headroom a sheet is the land under a building, or its roof.
    levels = np.array([np.median(sheet.heights) for sheet in sheets])
    headroom = min(HEADROOM, (high[2] - surfaces.footing) / 2)
    return [sheet for sheet, above in zip(sheets, np.diff(levels, append=high[2]), strict=True) if above > headroom]


def _patches(points: Floats) -> tuple[Array, Floats, Array]:
    """Group the points of each cell by height. Returns each group's cell and height, and each point's group."""
    cells = np.floor(points[:, :2] / _CELL).astype(np.int64)
    order = np.lexsort((points[:, 2], *cells.T))
    cells, heights = cells[order], points[order, 2]
    begins = np.concatenate([[True], np.diff(cells, axis=0).any(1) | (np.diff(heights) > LEVEL)])
    patch_of = np.empty(len(points), np.int64)
    patch_of[order] = begins.cumsum() - 1
    medians = np.flatnonzero(begins) + np.bincount(patch_of) // 2
    return cells[medians], heights[medians], patch_of


def _join_patches(cells: Array, heights: Floats) -> Array:
    """Number the patches so that those in neighbouring cells, at nearly one height, have the same number."""
    rise = _STEEPEST_SAG * _CELL
    # One sorted key for cell and height finds the lowest patch of a neighbouring cell that is not too low.
    x, y = (cells - cells.min(0)).T
    along_x = np.ptp(heights) + 1
    along_y = along_x * (x.max() + 2)
    keys = y * along_y + x * along_x + heights
    links = []
    for offset in (along_x, along_y):
        neighbours = keys.searchsorted(keys + offset - rise).clip(max=len(keys) - 1)
        near = np.abs(keys[neighbours] - keys - offset) <= rise
        links.append([np.flatnonzero(near), neighbours[near]])
    ends = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(keys), len(keys)))
    return sparse.csgraph.connected_components(graph, directed=False)[1]
