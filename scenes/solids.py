"""Scenes made of upright boxes and cylinders: what the generator and the map reader build with."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from navol.arrays import Array, Floats
from navol.scenes.scene import GLASS, Scene, area_vectors

FINISHES = 64
"""How many combinations of colour and texture there are by default."""


class Solid(NamedTuple):
    """An upright box, or a cylinder if `round`, centred on (x, y). Lengths are in metres, and `yaw` in radians."""

    x: float
    y: float
    yaw: float
    length: float
    """The size along the solid's own x axis."""
    width: float
    bottom: float
    top: float
    round: bool = False
    finish: int = 0
    """Its place among the `Finishes`, or `GLASS`."""


class Finishes(NamedTuple):
    """M combinations of a colour and a texture."""

    colours: Array
    """(M, 3) RGB bytes."""
    texture_of: Array
    """(M,) index into `textures`, or -1."""
    placements: Array
    """(M,) complex numbers that scale and turn metres into texture coordinates."""
    textures: tuple[Array, ...]


_ROUND, _FINISH = Solid._fields.index("round"), Solid._fields.index("finish")


def solids_to_scene(name: str, solids: Array | list[Solid], finishes: Finishes | None = None) -> Scene:
    """Triangulate solids, or the rows of an (S, 9) array of them. The floor is at height 0."""
    table = np.asarray(solids, np.float64)
    is_round = table[:, _ROUND] > 0
    boxes, cylinders = _prisms(table[~is_round], 4), _prisms(table[is_round], 8)
    triangles = np.concatenate([boxes.reshape(-1, 3, 3), cylinders.reshape(-1, 3, 3)]).astype(np.float32)
    finish = np.concatenate(
        [table[~is_round, _FINISH].repeat(boxes.shape[1]), table[is_round, _FINISH].repeat(cylinders.shape[1])]
    )
    finish = finish.astype(np.int32)

    facing = np.abs(area_vectors(triangles)).argmax(1)
    uv = np.take_along_axis(triangles, np.array([[1, 2], [0, 2], [0, 1]])[facing][:, None], axis=2)
    colours, texture_of, placements, textures = finishes or plain_finishes()
    placed = (uv[..., 0] + 1j * uv[..., 1]) * placements[finish, None]
    uv = np.stack([placed.real, placed.imag], axis=2, dtype=np.float32)
    texture_of = np.where(finish == GLASS, GLASS, texture_of[finish]).astype(np.int32)
    return Scene(name, triangles, colours[finish][:, None].repeat(3, 1), uv, texture_of, textures)


def _prisms(table: Floats, sides: int) -> Floats:
    """Return triangles (S, T, 3, 3), with outward normals, for S solids as prisms with that many `sides`."""
    x, y, yaw, length, width, bottom, top = table.T[:_ROUND, :, None]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    along, across = np.array([np.cos(angles), np.sin(angles)]) / np.cos(np.pi / sides) / 2
    ring = x + 1j * y + np.exp(1j * yaw) * (along * length + 1j * across * width)
    levels = [np.stack(np.broadcast_arrays(ring.real, ring.imag, z), axis=-1) for z in (bottom, top)]
    faces = []
    for k in range(sides):
        after = (k + 1) % sides
        faces += [(k, after, sides + after), (k, sides + after, sides + k)]
    for k in range(1, sides - 1):
        faces += [(0, k + 1, k), (sides, sides + k, sides + k + 1)]
    return np.concatenate(levels, axis=1)[:, faces]


@cache
def plain_finishes() -> Finishes:
    """Muted colours, and textures of one square metre of plaster, wood, tiles and fabric."""
    rng = np.random.default_rng(0)
    palette = (rng.uniform(110, 235, (FINISHES, 1)) * rng.uniform(0.7, 1.05, (FINISHES, 3))).astype(np.uint8)
    plaster, wood, fabric = (
        ndimage.gaussian_filter(rng.normal(size=(64, 64)), blur, mode="wrap") for blur in (4, (0.7, 12), 0.5)
    )
    seam = np.arange(64) % 32 == 0
    tiles = 1.0 - 4 * (seam | seam[:, None])
    greys = [
        0.92 + 0.02 * plaster / plaster.std(),
        0.82 + 0.08 * wood / wood.std(),
        0.85 + 0.1 * tiles,
        0.85 + 0.2 * fabric,
    ]
    textures = tuple((255 * grey.clip(0, 1)).astype(np.uint8)[..., None].repeat(3, 2) for grey in greys)
    return Finishes(palette, np.arange(FINISHES) % len(textures), np.ones(FINISHES, complex), textures)
