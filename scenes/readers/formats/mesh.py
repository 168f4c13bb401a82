"""Triangles that share their vertices, and the ways in which a scene graph places them."""

from typing import NamedTuple

import numpy as np
from trimesh.transformations import fix_rigid, transform_points

from navol.arrays import Array, Floats
from navol.scenes.readers.formats.contents import Part


class Mesh(NamedTuple):
    """V vertices and F triangles with one material."""

    points: Floats
    """(V, 3) vertex positions."""
    faces: Array
    """(F, 3) indices into `points`."""
    colours: Array
    """(3,) or (V, 3) sRGB bytes."""
    uv: Floats | None = None
    """(V, 2) texture coordinates."""
    picture: bytes | None = None
    opacity: float = 1.0

    def placed(self, matrix: Floats) -> Part:
        """Return the triangles transformed by a matrix (4, 4) for column vectors. Mirrored ones keep their front."""
        faces = self.faces[:, ::-1] if is_mirroring(matrix) else self.faces
        # Files round their rotations, and `fix_rigid` makes them exact again.
        triangles = transform_points(self.points, fix_rigid(matrix))[faces]
        colours = self.colours if self.colours.ndim == 1 else self.colours[faces]
        return Part(triangles, colours, None if self.uv is None else self.uv[faces], self.picture, self.opacity)


def is_mirroring(matrices: Floats) -> Array:
    """Whether each transform (..., 4, 4) reverses the winding of triangles."""
    return np.linalg.det(matrices[..., :3, :3]) < 0


def copies(part: Part, matrices: Floats) -> Part:
    """Return a copy of `part` for each matrix (N, 4, 4) for row vectors. Mirrored triangles keep their front."""
    triangles = part.triangles[None] @ matrices[:, None, :3, :3]
    triangles += matrices[:, None, None, 3, :3]
    mirrored = is_mirroring(matrices)

    def in_order(corners: Array) -> Array:
        corners[mirrored] = corners[mirrored, :, ::-1]
        return corners.reshape(-1, *corners.shape[2:])

    def repeated(corners: Array) -> Array:
        return in_order(np.broadcast_to(corners, (*triangles.shape[:3], corners.shape[-1])).copy())

    colours = part.colours if part.colours.ndim == 1 else repeated(part.colours)
    return Part(
        in_order(triangles), colours, None if part.uv is None else repeated(part.uv), part.picture, part.opacity
    )


def skinned(points: Floats, vertices: Array, matrices: Floats, joints: Array, weights: Floats) -> Floats:
    """Linear blend skinning of points (V, 3) by joints' matrices (J, 4, 4) that multiply column vectors.

    `vertices`, `joints` and `weights` (I,) list the influences. A point that has none stays where it is.
    """
    moved = np.einsum("iab,ib->ia", matrices[joints, :3, :3], points[vertices]) + matrices[joints, :3, 3]
    sums = np.column_stack([np.bincount(vertices, weights * column, len(points)) for column in moved.T])
    totals = np.bincount(vertices, weights, len(points))[:, None]
    return np.divide(sums, totals, out=points.astype(float), where=totals > 0)
