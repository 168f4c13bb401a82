"""Writes a floor as a USD file, with visual meshes for the cameras and collision meshes for the robot."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade, Vt
from scipy import ndimage

from navol.arrays import Array, Floats
from navol.scenes.floor import Floor
from navol.scenes.scene import GLASS, Scene
from navol.sim.isaac.stage import cached_usd, make_solid

_SLAB = 0.5
"""The thickness, in metres, of the slab that the wheels run on."""
_MOST_TINTS = 8
_Types = Sdf.ValueTypeNames


def building_usd(floor: Floor) -> Path:
    """Return the path of the cached USD file of `floor`. Its coordinates are in the scene's own frame."""
    footprint = floor.footprint
    content = f"{floor.scene.digest} {footprint.step} {footprint.height}".encode() + floor.distances.values.tobytes()
    return cached_usd(content, partial(_author, floor))


def _author(floor: Floor, stage: Usd.Stage, folder: Path) -> None:
    for number, (triangles, uv, texture) in enumerate(_surfaces(floor.scene)):
        mesh = _mesh(stage, f"/Root/Surfaces/part_{number}", triangles)
        coordinates = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", _Types.TexCoord2fArray, UsdGeom.Tokens.vertex)
        coordinates.Set(Vt.Vec2fArray.FromNumpy(uv.reshape(-1, 2).astype(np.float32)))
        Image.fromarray(texture).save(folder / f"{number}.png", compress_level=1)
        UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(_material(stage, number))

    # The wheels run on a level slab, because in the benchmark they roll over anything lower than the step.
    grid = floor.distances
    size = grid.cell * np.array(grid.values.shape)
    slab = UsdGeom.Cube.Define(stage, "/Root/slab")
    slab.CreateSizeAttr(1.0)
    slab.AddTranslateOp().Set(Gf.Vec3d(grid.x + size[0] / 2, grid.y + size[1] / 2, floor.scene.floor_z - _SLAB / 2))
    slab.AddScaleOp().Set(Gf.Vec3f(*size.tolist(), _SLAB))
    make_solid(slab, friction=1.0)

    step, top = (floor.scene.floor_z + z for z in (floor.footprint.step, floor.footprint.height))
    heights = floor.scene.triangles[:, :, 2]
    within_reach = floor.scene.triangles[(heights.min(1) <= top) & (heights.max(1) >= step)]
    triangles = np.concatenate([within_reach, _fence(floor, step, top)])
    # Engines let a body through the back of a triangle, and files do not agree on which side that is.
    obstacles = _mesh(stage, "/Root/obstacles", np.concatenate([triangles, triangles[:, ::-1]]))
    make_solid(obstacles, friction=1.0)
    UsdPhysics.MeshCollisionAPI.Apply(obstacles.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.none)


def _fence(floor: Floor, bottom: float, top: float) -> Floats:
    """Return vertical triangles (F, 3, 3) around all blocked regions. They stop the robot at drops without a wall."""
    grid = floor.distances
    blocked = grid.values <= 0
    rim = blocked & ndimage.maximum_filter(~blocked, 3)
    runs = []
    for axis, lines in enumerate((rim.T, rim)):
        changes = np.diff(np.pad(lines, ((0, 0), (1, 1))).astype(np.int8))
        (line, first), (_, after) = np.nonzero(changes == 1), np.nonzero(changes == -1)
        ends = np.stack([np.column_stack([along, line]) for along in (first, after - 1)], axis=1)[after - first > 1]
        runs.append(ends[..., ::-1] if axis else ends)
    ends = np.concatenate(runs) * grid.cell + (grid.x, grid.y)
    corners = np.dstack([ends[:, [0, 1, 1, 0]], np.tile([bottom, bottom, top, top], (len(ends), 1))])
    return corners[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def _surfaces(scene: Scene) -> Iterator[tuple[Floats, Floats, Array]]:
    """Yield triangles, their texture coordinates and their texture, for each part of a scene.

    All colour is baked into the textures, because the Warp renderer shows no other colour. Glass is not drawn.
    """
    for texture in np.unique(scene.texture_of[scene.texture_of != GLASS]).tolist():
        chosen = np.flatnonzero(scene.texture_of == texture)
        if texture < 0:
            yield scene.triangles[chosen], *_palette(scene.colours[chosen])
            continue
        tints = scene.colours[chosen].mean(1)
        groups = np.unique(tints // 16 @ [1, 16, 256], return_inverse=True)[1]
        groups *= groups.max() < _MOST_TINTS  # With many tints use one, or each would need a texture.
        for group in range(groups.max() + 1):
            faces, tint = chosen[groups == group], tints[groups == group].mean(0) / 255
            yield scene.triangles[faces], scene.uv[faces], (scene.textures[texture] * tint).round().astype(np.uint8)


def _palette(colours: Array) -> tuple[Floats, Array]:
    """Bake vertex colours (F, 3, 3) into a texture. Returns the texture coordinates (F, 3, 2) and the texture.

    Each distinct set of three colours gets a block of 2 x 2 texels that blends them.
    """
    distinct, index = np.unique(np.ascontiguousarray(colours).reshape(-1, 9).view("V9").ravel(), return_inverse=True)
    a, b, c = distinct.view(np.uint8).reshape(-1, 3, 3).astype(np.int16).transpose(1, 0, 2)
    side = math.isqrt(len(distinct) - 1) + 1
    blocks = np.zeros((side * side, 4, 3), np.uint8)
    blocks[: len(distinct)] = np.stack([a, b, c, b + c - a], axis=1).clip(0, 255)
    texture = blocks.reshape(side, side, 2, 2, 3).transpose(0, 2, 1, 3, 4).reshape(2 * side, 2 * side, 3)
    row, column = divmod(index[:, None], side)
    u, v = (2 * column + [0.5, 1.5, 0.5]) / (2 * side), (2 * row + [0.5, 0.5, 1.5]) / (2 * side)
    return np.dstack([u, 1 - v]), texture


def _mesh(stage: Usd.Stage, path: str, triangles: Floats) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(triangles.reshape(-1, 3).astype(np.float32)))
    mesh.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(triangles), 3, np.int32)))
    mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(np.arange(3 * len(triangles), dtype=np.int32)))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    mesh.CreateDoubleSidedAttr(True)
    return mesh


def _material(stage: Usd.Stage, number: int) -> UsdShade.Material:
    material = UsdShade.Material.Define(stage, f"/Root/Materials/part_{number}")

    def shader(kind: str) -> UsdShade.Shader:
        node = UsdShade.Shader.Define(stage, material.GetPath().AppendChild(kind))
        node.CreateIdAttr(kind)
        return node

    reader, image, surface = map(shader, ("UsdPrimvarReader_float2", "UsdUVTexture", "UsdPreviewSurface"))
    reader.CreateInput("varname", _Types.String).Set("st")
    image.CreateInput("st", _Types.Float2).ConnectToSource(reader.CreateOutput("result", _Types.Float2))
    image.CreateInput("file", _Types.Asset).Set(f"./{number}.png")
    for name, value in {"wrapS": "repeat", "wrapT": "repeat", "sourceColorSpace": "sRGB"}.items():
        image.CreateInput(name, _Types.Token).Set(value)
    surface.CreateInput("diffuseColor", _Types.Color3f).ConnectToSource(image.CreateOutput("rgb", _Types.Float3))
    surface.CreateInput("roughness", _Types.Float).Set(0.8)
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", _Types.Token))
    return material
