"""Measures of a heap of triangles that hold in any unit, and that a small stray object far away does not move."""

from functools import cached_property

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.scenes.scene import area_vectors

_FLAT, _UPRIGHT = 0.85, 0.3
"""Bounds on the vertical part of a unit normal. They are loose, since the triangles of a scan are rough."""


class Surfaces:
    """Triangles (F, 3, 3) with Z up."""

    def __init__(self, triangles: Floats) -> None:
        self.triangles = triangles
        vectors = area_vectors(triangles.astype(np.float64))
        self.areas = np.linalg.norm(vectors, axis=1)
        self.facing_up: Bools = vectors[:, 2] > _FLAT * self.areas
        self.flat: Bools = np.abs(vectors[:, 2]) > _FLAT * self.areas
        self.upright: Bools = np.abs(vectors[:, 2]) < _UPRIGHT * self.areas

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of nearly all the area."""
        return self._box(slice(None))

    @cached_property
    def wall_box(self) -> tuple[Floats, Floats]:
        """The same for what stands upright, and so without the ground around a building."""
        return self._box(self.upright) if self.upright.any() else self.box

    @property
    def base(self) -> float:
        low, high = self.wall_box
        return float(np.prod((high - low)[:2]))

    def footing(self) -> float:
        """The height at which the walls begin. A few may reach lower, as a lift shaft does."""
        heights = self.triangles[self.upright, :, 2]
        if not len(heights):
            return float(self.box[0][2])
        bottoms, tops = heights.min(1), heights.max(1)
        lengths = self.areas[self.upright] / (tops - bottoms).clip(1e-9)
        ends = np.concatenate([tops, bottoms])
        order = ends.argsort(kind="stable")
        cut = np.concatenate([-lengths, lengths])[order].cumsum()
        return float(ends[order][(cut >= 0.2 * cut.max()).argmax()])

    def levels(self, thickness: float, least_area: float) -> list[float]:
        """The heights, from the bottom up, at which that much flat surface lies within a thickness."""
        heights = self.triangles[self.flat, :, 2].mean(1)
        order = heights.argsort()
        heights, total = heights[order], np.concatenate([[0], self.areas[self.flat][order].cumsum()])
        covered = total[heights.searchsorted(heights + thickness, "right")] - total[:-1]
        levels = []
        while len(covered) and covered[best := covered.argmax()] > least_area:
            levels.append(float(heights[max(total.searchsorted(total[best] + covered[best] / 2) - 1, 0)]))
            covered[np.abs(heights - heights[best]) <= thickness] = 0
        return sorted(levels)

    def points(self, count: int) -> Floats:
        """(count, 3) spread evenly over the area."""
        total = self.areas.cumsum()
        faces = total.searchsorted((np.arange(count) + 0.5) / count * total[-1])
        shares = np.random.default_rng(0).dirichlet(np.ones(3), count)
        return np.einsum("nk,nkd->nd", shares, self.triangles[faces])

    def _box(self, chosen: Array | slice) -> tuple[Floats, Floats]:
        weights = self.areas[chosen].repeat(3)
        low, high = np.transpose(
            [
                np.quantile(
                    self.triangles[chosen, :, axis].ravel(), [0.001, 0.999], weights=weights, method="inverted_cdf"
                )
                for axis in range(3)
            ]
        )
        return low, high
