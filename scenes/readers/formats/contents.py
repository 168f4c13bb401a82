"""The common result of all mesh readers, and its conversion to a scene."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Floats
from navol.scenes.readers.formats.textures import LARGEST_SIDE, decode
from navol.scenes.scene import GLASS, Scene, join, painted

GLASS_OPACITY = 0.75
"""A material with less is glass."""
_MAX_TEXELS = 64 << 20
"""The most texels in all the textures of a scene together."""


class Part(NamedTuple):
    """F triangles with one material."""

    triangles: Floats
    """(F, 3, 3) float64, in the file's own frame and unit."""
    colours: Array
    """sRGB bytes that broadcast to (F, 3, 3)."""
    uv: Floats | None = None
    """(F, 3, 2) texture coordinates."""
    picture: bytes | None = None
    """The texture, as an image file."""
    opacity: float = 1.0
    """Of the material as a whole. A texture's alpha is not counted, as it mostly cuts out leaves and the like."""


@dataclass(frozen=True)
class Contents:
    parts: list[Part]
    up: str | None
    """The axis that the file declares, if any."""
    unit: float | None
    """The length in metres of the unit that the file declares, if any."""
    notes: tuple[str, ...] = ()
    """What was left out, as phrases that follow the scene's name: "has 3 textures that cannot be read"."""


def assemble(name: str, parts: list[Part], to_world: Floats) -> Scene:
    """Merge `parts` into one scene, rotated and scaled by the matrix `to_world` (3, 3)."""
    textures = _decode({part.picture for part in parts if part.picture and part.uv is not None})
    scenes = []
    for part in parts:
        scene = painted(name, (part.triangles.reshape(-1, 3) @ to_world.T).reshape(-1, 3, 3), part.colours)
        if part.opacity < GLASS_OPACITY:
            scene = replace(scene, texture_of=np.full(len(scene.triangles), GLASS, np.int32))
        elif part.uv is not None and part.picture in textures:
            uv = np.nan_to_num(part.uv.astype(np.float32), posinf=0, neginf=0)
            scene = replace(scene, uv=uv, texture_of=np.zeros(len(uv), np.int32), textures=(textures[part.picture],))
        scenes.append(scene)
    return join(name, scenes)


def _decode(pictures: set[bytes]) -> dict[bytes, Array]:
    """Decode the readable pictures, shrunk to fit in `_MAX_TEXELS`. A surface with a damaged one keeps its colour."""
    side = min(LARGEST_SIDE, int((_MAX_TEXELS / max(len(pictures), 1)) ** 0.5))
    return {picture: texels for picture in pictures if (texels := decode(picture, side)) is not None}
