"""Measurements of a mesh that work in any unit, and that a small stray object far away does not affect."""

from functools import cached_property

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.scenes.scene import area_vectors

LEVEL = 0.04
"""Flat surfaces whose heights are within this many metres count as one level."""
HEADROOM = 1.5
"""The free height, in metres, that a floor must have above it."""
LARGE_FACE = 0.5
"""A triangle larger than this, in square metres, is taken to be modelled and not scanned."""
_FLAT, _UPRIGHT = 0.85, 0.3
"""Bounds on the vertical part of a unit normal. They are loose, since the triangles of a scan are rough."""
_MOST_SORTED = 200_000
"""With more triangles than this, the bounding box is computed from a sample that is uniform over their area."""
_COLUMNS = 16
"""The number of cells along each side of the grid on which a floor's bend is measured."""


class Surfaces:
    """Triangles (F, 3, 3) with Z up, classified by their normals. `areas` (F,) weights them, by default by area."""

    def __init__(self, triangles: Floats, areas: Floats | None = None) -> None:
        vectors = area_vectors(triangles.astype(np.float64, copy=False))
        own = np.linalg.norm(vectors, axis=1)
        self.triangles, self.areas = triangles, own if areas is None else areas
        self.facing_up: Bools = vectors[:, 2] > _FLAT * own
        self.flat: Bools = np.abs(vectors[:, 2]) > _FLAT * own
        self.level: Bools = np.abs(vectors[:, 2]) > (1 - 1e-7) * own
        self.upright: Bools = np.abs(vectors[:, 2]) < _UPRIGHT * own

    def thinned(self, count: int) -> "Surfaces":
        """Return a sample of at most `count` triangles, weighted so that its measurements are about the same."""
        if len(self.triangles) <= count:
            return self
        faces, picks = self._sample_faces(count, True)
        return Surfaces(self.triangles[faces], picks * self.areas.sum() / count)

    def turned(self, rotation: Floats) -> "Surfaces":
        return Surfaces(self.triangles @ rotation.T, self.areas)

    def straightened(self) -> "Surfaces":
        """Return the surfaces with a scan's tilt and sag roughly removed, since they blur measurements of height."""
        if 2 * self.areas[self.level].sum() >= self.areas[self.flat].sum():
            return self
        points = self.points(20_000, self.flat)[0]
        low, high = np.quantile(points[:, :2], [0.001, 0.999], axis=0)
        size = np.maximum(high - low, 1e-6 * np.ptp(points))

        def terms(places: Floats) -> Floats:
            x, y = np.moveaxis(((places[..., :2] - low) / size).clip(0, 1), -1, 0)
            return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1)

        points = points[points[:, 2].argsort()]
        columns = ((points[:, :2] - low) / size * _COLUMNS).clip(0, _COLUMNS - 1).astype(int)
        lowest = points[np.unique(columns @ [_COLUMNS, 1], return_index=True)[1]]
        known, heights = terms(lowest), lowest[:, 2]
        errors = np.abs(heights - np.median(heights))
        for _ in range(8):  # Where the scanner saw no floor, the lowest point is on a table or on the ceiling.
            near = errors <= 3 * np.median(errors)
            bend = np.linalg.lstsq(known[near], heights[near], rcond=1e-3)[0]
            errors = np.abs(known @ bend - heights)
        is_roof = np.median(heights) > (self.box[0][2] + self.box[1][2]) / 2
        if is_roof or not 5 * np.median(errors) < np.ptp(known @ bend) < 0.1 * size.max():
            return self
        triangles = self.triangles.copy()
        for corner in range(3):
            triangles[:, corner, 2] -= terms(triangles[:, corner]) @ bend
        return Surfaces(triangles, self.areas)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner (3,) of a bounding box that has nearly all of the area."""
        return self._box(np.ones(len(self.areas), bool))

    @cached_property
    def wall_box(self) -> tuple[Floats, Floats]:
        """Like `box`, but only for the upright triangles, so that it leaves out the ground around a building."""
        if not self.upright.any():
            return self.box
        low, high = self._box(self.upright)
        if self.facing_up.any():  # The rim of a slab of ground is upright too.
            heights, weights = self.triangles[self.facing_up, 0, 2], self.areas[self.facing_up]
            ground = np.quantile(heights, 0.5, weights=weights, method="inverted_cdf")
            standing = self.upright & (self.triangles[:, :, 2].max(1) > ground + (high[2] - low[2]) / 100)
            if ground < (low[2] + high[2]) / 2 and standing.any():
                low[:2], high[:2] = (corner[:2] for corner in self._box(standing))
        return low, high

    @property
    def base(self) -> float:
        """The area of `wall_box` seen from above."""
        low, high = self.wall_box
        return float(np.prod((high - low)[:2]))

    @cached_property
    def has_reliable_winding(self) -> bool:
        """Whether the triangles are wound consistently, so that floors face up."""
        return bool(self.areas[self.facing_up].sum() > 0.2 * self.areas[self.flat].sum())

    @cached_property
    def footing(self) -> float:
        """The height at which the walls begin. A few may reach lower, as a lift shaft does."""
        return self.walls_begin(0.0)

    def walls_begin(self, least_height: float) -> float:
        """Return the height at which the walls begin, counting only upright faces at least `least_height` high.

        It is the lowest height at which those faces are both long enough and spread over the building.
        """
        walls = np.flatnonzero(self.upright)
        walls = walls[np.ptp(self.triangles[walls, :, 2], axis=1) >= least_height] if least_height else walls
        heights = self.triangles[walls, :, 2]
        if not len(heights):
            return float(self.box[0][2])
        bottoms, tops = heights.min(1), heights.max(1)
        lengths = self.areas[walls] / (tops - bottoms).clip(1e-9)
        ends = np.concatenate([tops, bottoms])
        order = ends.argsort(kind="stable")
        cut = np.concatenate([-lengths, lengths])[order].cumsum()
        long_enough = ends[order][(cut >= 0.2 * cut.max()).argmax()]
        lowest_first = order[order >= len(tops)] - len(tops)
        places = self.triangles[walls[lowest_first], 0, :2]
        spread = (np.maximum.accumulate(places) - np.minimum.accumulate(places)).prod(1)
        return float(max(long_enough, bottoms[lowest_first[(spread >= 0.35 * min(self.base, spread[-1])).argmax()]]))

    def section(self, height: float) -> float:
        """Return the signed area that the walls enclose at `height`: positive if they face outwards."""
        above = self.triangles[..., 2] > height
        cut = self.upright & above.any(1) & ~above.all(1)
        corners, above = self.triangles[cut] - np.mean(self.wall_box, axis=0) * [1, 1, 0], above[cut]
        following, next_above = np.roll(corners, -1, axis=1), np.roll(above, -1, axis=1)
        ends = []
        for edges in (above & ~next_above, ~above & next_above):
            first, last = corners[edges], following[edges]
            ends.append(first + (last - first) * (height - first[:, 2:]) / (last - first)[:, 2:])
        return float(np.cross(*ends)[:, 2].sum() / 2)

    def levels(self, thickness: float, least_area: float) -> list[float]:
        """Return the heights, from the bottom up, that have over `least_area` of flat surface within `thickness`."""
        heights = self.triangles[self.flat, :, 2].mean(1)
        order = heights.argsort()
        heights, total = heights[order], np.concatenate([[0], self.areas[self.flat][order].cumsum()])
        covered = total[heights.searchsorted(heights + thickness, "right")] - total[:-1]
        levels = []
        while len(covered) and covered[best := covered.argmax()] > least_area:
            levels.append(float(heights[max(total.searchsorted(total[best] + covered[best] / 2) - 1, 0)]))
            covered[np.abs(heights - heights[best]) <= thickness] = 0
        return sorted(levels)

    def tallest_storey(self) -> tuple[float, float]:
        """Return the bottom and the top of the tallest stretch of wall that no large level interrupts."""
        low, high = self.footing, max(self.footing, self.wall_box[1][2])
        thickness = (high - low) / 100
        floors = self.levels(thickness, 0.3 * self.base) or self._corridors(thickness)
        levels = np.clip([low, *floors, high], low, high)
        tallest = np.diff(levels).argmax()
        return float(levels[tallest]), float(levels[tallest + 1])

    def _corridors(self, thickness: float) -> list[float]:
        """Return the heights of levels that fill little of `wall_box` but span it, like an L-shaped floor or a ring."""
        flats = self.triangles[self.flat]
        low, high = self.wall_box

        def spans(height: float) -> bool:
            corners = flats[np.abs(flats[..., 2].mean(1) - height) <= thickness, :, :2]
            return bool((np.ptp(corners, axis=(0, 1)) > 0.95 * (high - low)[:2]).all())

        # Window sills and the tops of walls reach as far, but are small beside the walls.
        least_area = max(0.1 * self.areas[self.flat].sum(), 0.04 * self.areas[self.upright].sum())
        return list(filter(spans, self.levels(thickness, least_area)))

    def points(self, count: int, chosen: Bools | bool = True) -> tuple[Floats, Floats]:
        """Points (count, 3) spread evenly over the area of the chosen triangles, and the unit normals there."""
        triangles = self.triangles[self.pick(count, chosen)]
        shares, normals = np.random.default_rng(0).dirichlet(np.ones(3), count), area_vectors(triangles)
        return np.einsum("nk,nkd->nd", shares, triangles), normals / np.linalg.norm(normals, axis=1, keepdims=True)

    def pick(self, count: int, chosen: Bools | bool) -> Array:
        """Return the indices (count,) of the triangles under `count` points spread evenly over the `chosen` area."""
        total = (self.areas * chosen).cumsum()
        return total.searchsorted((np.arange(count) + 0.5) / count * total[-1])

    def _sample_faces(self, count: int, chosen: Bools | bool) -> tuple[Array, Array]:
        """Return the distinct triangles that `pick` gives, and how many times it gives each."""
        return np.unique(self.pick(count, chosen), return_counts=True)

    def _box(self, chosen: Bools) -> tuple[Floats, Floats]:
        faces, weights = np.flatnonzero(chosen), self.areas[chosen]
        if len(faces) > _MOST_SORTED:
            faces, weights = self._sample_faces(_MOST_SORTED, chosen)
        corners, weights = self.triangles[faces].reshape(-1, 3).T, weights.repeat(3)
        low, high = np.transpose(
            [np.quantile(c, [0.001, 0.999], weights=weights, method="inverted_cdf") for c in corners]
        )
        return low, high
