"""Cutting polygons into triangles."""

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.scenes.scene import area_vectors


def mend_fans(triangles: Floats) -> Array:
    """(F, 3) indices into the corners of triangles (F, 3, 3), with each concave polygon among them cut again.

    trimesh cuts every polygon as a fan. That of a concave one spills over its edge, and shows it by folding back.
    """
    corners = np.arange(3 * len(triangles)).reshape(-1, 3)
    goes_on = (triangles[1:, :2] == triangles[:-1, ::2]).all((1, 2))
    if not goes_on.any():
        return corners
    firsts = np.flatnonzero(np.concatenate([[True], ~goes_on]))
    counts, vectors = np.diff(firsts, append=len(triangles)), area_vectors(triangles)
    whole, parts = np.add.reduceat(vectors, firsts).repeat(counts, 0), np.linalg.norm(vectors, axis=1)
    folds = (vectors * whole).sum(1) < -0.999 * parts * np.linalg.norm(whole, axis=1)
    for first, count in np.column_stack([firsts, counts])[np.logical_or.reduceat(folds, firsts)].tolist():
        ring = np.concatenate([corners[first, :2], corners[first : first + count, 2]])
        corners[first : first + count] = ring[triangulate(triangles.reshape(-1, 3)[ring], np.array([len(ring)]))]
    return corners


@kernel
def triangulate(corners: Floats, counts: Array) -> Array:
    """(T, 3) indices into `corners` (C, 3), which lists one polygon after another, of `counts` corners each.

    Ears are clipped, where a fan would close the doorway in a wall that is one polygon.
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
        # A polygon that crosses itself may have no ear. It then loses any corner.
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
