"""Glass doors and panels, with frames and handles, put into any building."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from navol.arrays import Bools
from navol.grid import Grid, sample
from navol.scenes.floor import ROOMY_GAP, Floor
from navol.scenes.masks import regions
from navol.scenes.scene import GLASS
from navol.scenes.solids import FINISHES, Solid

_WIDTHS = 0.6, 2.6
"""Metres."""
_TRIES = 12
_SMALLEST_ISLAND = 0.1
"""Square metres."""
_TOP = 2.05


def glass_panes(
    floor: Floor, per_100_square_metres: float, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()
) -> list[Solid]:
    """The solids of that many panes, or of as many as fit. None cuts a route off, or stands on `keep_clear`.

    A pane reaches out from an obstacle. Where it meets another it is a closed door, and otherwise a partition.
    """
    grid, radius = floor.distances, floor.footprint.radius
    nodes = np.argwhere(floor.roomy & (grid.values < 0.8))
    wanted = math.ceil(per_100_square_metres * np.count_nonzero(floor.roomy) * grid.cell**2 / 100)
    x, y = (origin + grid.cell * np.arange(n) for origin, n in zip((grid.x, grid.y), grid.values.shape, strict=True))
    places, points = x[:, None] + 1j * y, np.reshape(keep_clear, (-1, 2)) @ [1, 1j]
    gaps = radius, radius + ROOMY_GAP
    passable = [floor.clearance.values >= gap for gap in gaps]
    islands, panes = [_count_islands(mask, grid.cell) for mask in passable], list[list[Solid]]()
    for i, j in rng.choice(nodes, _TRIES * wanted).tolist() if len(nodes) else ():
        start, end = _span(grid, places[i, j], rng.uniform(1.0, _WIDTHS[1]))
        if abs(end - start) < _WIDTHS[0] or _distances(points, start, end).min(initial=np.inf) < radius + 0.4:
            continue
        near = tuple(slice(max(k - 100, 0), k + 100) for k in (i, j))
        left, distances = [mask.copy() for mask in passable], _distances(places[near], start, end)
        for mask, gap in zip(left, gaps, strict=True):
            mask[near] &= distances >= gap + grid.cell
        if [_count_islands(mask, grid.cell) for mask in left] == islands:
            passable = left
            panes.append(_pane(start, end, floor.scene.floor_z, rng))
        if len(panes) == wanted:
            break
    return [solid for pane in panes for solid in pane]


def _span(grid: Grid, through: complex, longest: float) -> tuple[complex, complex]:
    """From the obstacle that is nearest to a place, through the place, to the next obstacle or for `longest` metres."""

    def free(at: complex) -> float:
        return sample(grid, at.real, at.imag)

    away = complex(*(free(through + step) - free(through - step) for step in (0.1, 0.1j)))
    direction = cmath.rect(1, cmath.phase(away))
    start, length = through - direction * free(through), free(through)
    while length < longest and free(start + direction * length) > 0.04:
        length += 0.03
    return start, start + direction * length


def _distances(points: np.ndarray, start: complex, end: complex) -> np.ndarray:
    return np.abs(start + ((points - start) / (end - start)).real.clip(0, 1) * (end - start) - points)


def _count_islands(passable: Bools, cell: float) -> int:
    return int(np.count_nonzero(regions(passable)[1][1:] * cell**2 > _SMALLEST_ISLAND))


def _pane(start: complex, end: complex, floor_z: float, rng: np.random.Generator) -> list[Solid]:
    """Only its two posts are at a height where they would tell a depth camera that the way is barred."""
    length, yaw, post, finish = *cmath.polar(end - start), rng.uniform(0.03, 0.07), int(rng.integers(FINISHES))

    def part(middle: float, size: float, thickness: float, bottom: float, top: float, finish: int = finish) -> Solid:
        at = start + cmath.rect(middle, yaw)
        return Solid(at.real, at.imag, yaw, size, thickness, floor_z + bottom, floor_z + top, False, finish)

    handle = 0.15 if rng.random() < 0.5 else length - 0.15
    return [
        part(length / 2, length, 0.01, 0, _TOP, GLASS),
        *(part(middle, post, post, 0, _TOP) for middle in (post / 2, length - post / 2)),
        part(length / 2, length, post, _TOP - post, _TOP),
        part(length / 2, length, post, 0, rng.uniform(0.005, 0.04)),
        part(handle, 0.03, 0.08, rng.uniform(0.8, 1.0), rng.uniform(1.1, 1.5)),
    ]
