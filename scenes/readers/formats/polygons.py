"""Triangulation of polygons, triangle fans and triangle strips."""

import mapbox_earcut
import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.scenes.scene import area_vectors


def check_indices(indices: Array, count: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise ValueError("it has faces with missing vertices")


def triangle_counts(counts: Array) -> Array:
    """How many triangles each polygon, fan or strip of `counts` corners has."""
    return np.maximum(counts - 2, 0)


def places_within(counts: Array) -> Array:
    """0, 1, 2, ... for each of the runs whose lengths are `counts`."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def fans(counts: Array) -> Array:
    """(T, 3) indices into a list of corners, in which one triangle fan of `counts` corners follows another."""
    sizes = triangle_counts(counts)
    firsts = (counts.cumsum() - counts).repeat(sizes)
    seconds = firsts + places_within(sizes) + 1
    return np.column_stack([firsts, seconds, seconds + 1])


def strips(counts: Array) -> Array:
    """Like `fans`, for triangle strips."""
    triangles = fans(counts)
    odd = (triangles[:, 1] - triangles[:, 0]) % 2 == 0
    triangles[:, 0] = triangles[:, 1] - 1
    triangles[odd] = triangles[odd, ::-1]
    return triangles


def cut_polygons(points: Floats, indices: Array, counts: Array) -> Array:
    """Triangulate polygons. Returns (T, 3) positions in `indices`, which lists their points, `counts` for each.

    A polygon is cut as a fan if possible. If a triangle of the fan faces backwards, the polygon is concave and the fan
    would cover too much, so ear clipping is used instead.
    """
    triangles, sizes = fans(counts), triangle_counts(counts)
    if sizes.max(initial=0) <= 1:
        return triangles
    points, counts = points.astype(float, copy=False), counts.astype(np.int64, copy=False)
    concave = _fans_fold(points, indices.astype(np.int64, copy=False), counts)
    if concave.any():
        corners = np.flatnonzero(concave.repeat(counts))
        ears = triangulate(points[indices[corners]], counts[concave])
        triangles[concave.repeat(sizes)] = corners[ears]
    return triangles


def cut_with_holes(corners: Floats, counts: Array) -> Array:
    """(T, 3) indices into `corners` (C, 3), which lists a polygon's outline and then its holes, `counts` for each."""
    outline = corners[: counts[0]].astype(float)
    normal = area_vectors(outline[fans(counts[:1])]).sum(0)
    axis = np.abs(normal).argmax()
    flat = np.ascontiguousarray(corners[:, [axis - 2, axis - 1]], float)
    triangles = mapbox_earcut.triangulate_float64(flat, counts.cumsum().astype(np.uint32)).astype(int).reshape(-1, 3)
    backwards = area_vectors(corners[triangles].astype(float)) @ normal < 0
    triangles[backwards] = triangles[backwards, ::-1]
    return triangles


def cut_in_hashed_order(points: Floats, indices: Array, counts: Array, by_size: bool) -> Array:
    """Like `cut_polygons`, but in trimesh's order, since stored runs identify scenes by a hash of the triangles.

    The second half of a quadrilateral ends with its first corner. `by_size` puts the triangles first, then the first
    halves, the second halves, and the larger polygons.
    """
    triangles, sizes = cut_polygons(points, indices, counts), triangle_counts(counts)
    if sizes.max(initial=0) <= 1:
        return triangles
    rank = np.where(counts > 4, 3, counts - 3).repeat(sizes)
    rank[sizes.cumsum()[counts == 4] - 1] = 2
    triangles[rank == 2] = np.roll(triangles[rank == 2], -1, axis=1)
    return triangles[rank.argsort(kind="stable")] if by_size else triangles


@kernel
def triangulate(corners: Floats, counts: Array) -> Array:
    """(T, 3) indices into `corners` (C, 3), which lists one polygon after another, of `counts` corners each.

    It uses ear clipping, because a fan would close the doorway in a wall that is one polygon.
    """
    triangles = np.empty((np.maximum(counts - 2, 0).sum(), 3), np.int64)
    first = done = 0
    for count in counts:
        if count == 3:
            triangles[done] = first, first + 1, first + 2
        elif count > 3:
            _clip_ears(_flatten(corners[first : first + count]), first, triangles[done : done + count - 2])
        first, done = first + count, done + max(count - 2, 0)
    return triangles


@kernel
def _fans_fold(points: Floats, indices: Array, counts: Array) -> Array:
    """For each polygon, whether a triangle of its fan faces away from the whole."""
    folds = np.zeros(len(counts), np.bool_)
    normals = np.empty((counts.max(), 3))
    first = 0
    for polygon, count in enumerate(counts):
        x = y = z = 0.0
        for k in range(count - 2):
            a, b, c = indices[first], indices[first + k + 1], indices[first + k + 2]
            for axis in range(3):
                u, v = points[:, axis - 2], points[:, axis - 1]
                normals[k, axis] = (u[b] - u[a]) * (v[c] - v[a]) - (v[b] - v[a]) * (u[c] - u[a])
            x, y, z = x + normals[k, 0], y + normals[k, 1], z + normals[k, 2]
        for k in range(count - 2):
            p, q, r = normals[k, 0], normals[k, 1], normals[k, 2]
            lengths = np.sqrt((p * p + q * q + r * r) * (x * x + y * y + z * z))
            folds[polygon] |= p * x + q * y + r * z < -0.999 * lengths
        first += count
    return folds


@kernel
def _flatten(polygon: Floats) -> Array:
    """The corners as complex numbers, running anticlockwise, on the plane of axes that the polygon faces most."""
    flat, largest = np.zeros(len(polygon), np.complex128), 0.0
    for axis in range(3):
        view = polygon[:, axis] - polygon[0, axis] + 1j * (polygon[:, axis - 1] - polygon[0, axis - 1])
        area = (view[:-1].conjugate() * view[1:]).imag.sum()
        if abs(area) > largest:
            flat, largest = view if area > 0 else view.conjugate(), abs(area)
    return flat


@kernel
def _clip_ears(points: Array, first: int, out: Array) -> None:
    ring, at = list(range(len(points))), 1
    for k in range(len(out)):
        # A polygon that crosses itself may have no ear. Then an arbitrary corner is clipped.
        for _ in range(len(ring)):
            if _is_ear(points, ring, at % len(ring)):
                break
            at += 1
        at %= len(ring)
        out[k] = first + ring[at - 1], first + ring[at], first + ring[(at + 1) % len(ring)]
        ring.pop(at)


@kernel
def _is_ear(points: Array, ring: list[int], at: int) -> bool:
    a, b, c = points[ring[at - 1]], points[ring[at]], points[ring[(at + 1) % len(ring)]]
    for other in ring:
        p = points[other]
        if p != a and p != b and p != c and min(_turn(a, b, p), _turn(b, c, p), _turn(c, a, p)) >= 0:
            return False
    return _turn(a, b, c) > 0


@kernel
def _turn(a: complex, b: complex, c: complex) -> float:
    return ((b - a).conjugate() * (c - a)).imag
