"""A building as triangles."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from navol.arrays import Array, Floats
from navol.errors import require
from navol.grid import Grid

MAX_TRIANGLES = 10_000_000
GLASS = -2
"""In place of a texture's index: a surface that stops a robot, and that neither depth nor a lidar shows."""


@dataclass(frozen=True, eq=False)
class Scene:
    """F triangles in the world frame. A surface's colour is that of its corners times that of its texture."""

    name: str
    triangles: Floats
    """(F, 3, 3) float32."""
    colours: Array
    """(F, 3, 3) RGB bytes at each corner."""
    uv: Floats
    """(F, 3, 2) float32 texture coordinates, with v upwards. They wrap."""
    texture_of: Array
    """(F,) int32 index into `textures`, or -1 for none, or `GLASS`."""
    textures: tuple[Array, ...] = ()
    """(H, W, 3) RGB bytes each."""
    floor_z: float = 0.0
    """Height of the floor that the robot drives on."""
    keep_out: Floats = field(default_factory=lambda: np.zeros((0, 3, 3), np.float32))
    """(K, 3, 3) triangles at height 0 that cover where the robot may not go. No camera sees them."""
    indoors: Grid | None = None
    """1 where starts and goals may lie and 0 elsewhere. None allows them anywhere."""
    bounds: tuple[float, float, float, float] | None = None
    """The lowest x and y and the highest x and y that the robot may reach, if not the floor's own."""
    straight_routes: bool = False
    """Whether its episodes may have straight routes, because it is a single room or a straight hall."""

    @cached_property
    def digest(self) -> str:
        """A SHA-256 digest of everything in the scene that a simulator uses."""
        digest = hashlib.sha256(repr((float(self.floor_z), self.bounds)).encode())
        arrays = self.triangles, self.colours, self.uv, self.texture_of, *self.textures, self.keep_out
        for array in map(np.asarray, (*arrays, *(self.indoors or ()))):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def painted(name: str, triangles: Floats, colours: Array | tuple[int, int, int]) -> Scene:
    """A scene with no texture. `colours` is broadcast to the corners."""
    count = len(triangles)
    corners = np.broadcast_to(colours, (count, 3, 3)).astype(np.uint8, order="C")
    uv, untextured = np.zeros((count, 3, 2), np.float32), np.full(count, -1, np.int32)
    return Scene(name, np.ascontiguousarray(triangles, np.float32), corners, uv, untextured)


def join(name: str, parts: list[Scene], floor_z: float = 0.0) -> Scene:
    """Merge `parts` into one scene. A texture that several parts share is stored once."""
    textures = {id(texture): texture for part in parts for texture in part.textures}
    index = {key: position for position, key in enumerate(textures)}
    renumbered = [np.array([*(index[id(t)] for t in p.textures), GLASS, -1], np.int32)[p.texture_of] for p in parts]
    return Scene(
        name,
        np.concatenate([part.triangles for part in parts]),
        np.concatenate([part.colours for part in parts]),
        np.concatenate([part.uv for part in parts]),
        np.concatenate(renumbered),
        tuple(textures.values()),
        floor_z,
    )


def geometry_hash(scene: Scene) -> str:
    return hashlib.sha256(scene.triangles.round(4).data).hexdigest()


def area_vectors(triangles: Floats) -> Floats:
    """Return each triangle's unit normal times its area, with the shape (F, 3)."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def check_triangle_count(count: int, source: object) -> None:
    require(
        count <= MAX_TRIANGLES, f"{source} has {count:,} triangles, over the limit of {MAX_TRIANGLES:,}: simplify it"
    )
