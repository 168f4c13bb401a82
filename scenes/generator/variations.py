"""Domain randomization of a building: other colours and textures, and added obstacles."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from navol.scenes.floor import ROOMY_GAP, Floor
from navol.scenes.scene import Scene, join
from navol.scenes.solids import FINISHES, Solid, solids_to_scene

_SIZES, _HEIGHTS = (0.15, 0.6), (0.15, 1.2)
_TRIES = 20


def restyle(scene: Scene, amount: float, rng: np.random.Generator) -> Scene:
    """Blend each material's colour with a random one by `amount`, and exchange that share of the textures."""
    materials = np.unique(scene.colours[:, 0] // 32 @ [1, 8, 64] + 512 * scene.texture_of, return_inverse=True)[1]
    tints = rng.uniform(30, 255, (materials.max() + 1, 1, 3)).astype(np.float32)[materials]
    colours = (scene.colours + amount * (tints - scene.colours)).round().astype(np.uint8)
    others = rng.permutation(len(scene.textures)).tolist()
    textures = tuple(scene.textures[other if rng.random() < amount else own] for own, other in enumerate(others))
    return replace(scene, colours=colours, textures=textures)


def add_obstacles(
    floor: Floor, per_100_square_metres: float, rng: np.random.Generator, keep_clear: Sequence[Sequence[float]] = ()
) -> Scene:
    """Return the floor's scene with added boxes and drums: `per_100_square_metres` of them, or as many as fit.

    None is put on a point of `keep_clear`. The robot can pass on every side of each, so no route is cut off.
    """
    grid = floor.distances
    radius = floor.footprint.radius
    scene = floor.scene
    nodes = np.argwhere(floor.roomy)
    wanted = round(per_100_square_metres * len(nodes) * grid.cell**2 / 100)
    lane = 2 * (radius + ROOMY_GAP + grid.cell)
    points = np.reshape(keep_clear, (-1, 2))
    solids: list[Solid] = []
    for i, j in rng.choice(nodes, _TRIES * wanted).tolist():
        length, width = rng.uniform(*_SIZES, 2).tolist()
        x, y = grid.x + i * grid.cell, grid.y + j * grid.cell
        reach = math.hypot(length, width) / 2
        others = (math.hypot(x - s.x, y - s.y) - math.hypot(s.length, s.width) / 2 for s in solids)
        free = min([grid.values[i, j], *others]) >= reach + lane
        if free and np.linalg.norm(points - (x, y), axis=1).min(initial=np.inf) >= reach + lane / 2:
            top = rng.uniform(*_HEIGHTS)
            drum = rng.random() < 0.5
            finish = int(rng.integers(FINISHES))
            solids.append(
                Solid(x, y, rng.uniform(0, math.pi), length, width, scene.floor_z, scene.floor_z + top, drum, finish)
            )
        if len(solids) == wanted:
            break
    return with_solids(scene, solids)


def with_solids(scene: Scene, solids: list[Solid]) -> Scene:
    if not solids:
        return scene
    whole = join(scene.name, [scene, solids_to_scene("", solids)])
    surfaces = ("triangles", "colours", "uv", "texture_of", "textures")
    return replace(scene, **{name: getattr(whole, name) for name in surfaces})
