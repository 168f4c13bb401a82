"""GLB, glTF and COLLADA files, through trimesh."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.scenes.scene import Scene, join, painted

MAX_TRIANGLES = 20_000_000
_LARGEST_TEXTURE = 2048
# The file's axes that become the world's x, y and z, counted from 1 so that they can carry a sign.
_AXES = {"x": (2, 3, 1), "y": (1, -3, 2), "z": (1, 2, 3)}


def read_mesh_file(path: Path, up: str | None, scale: float | None) -> Scene:
    """The triangles in metres with Z up. `up` and `scale` overrule what the file declares."""
    try:
        loaded = trimesh.load_scene(path, process=False)
        declared_up, declared_scale = _collada_frame(path) if path.suffix.lower() == ".dae" else ("y", 1.0)
    except Exception as error:  # The loaders fail on a damaged file with errors of every kind.
        raise NavolError(f"cannot read {path} as a {path.suffix} file: {error}") from error
    placed = [(loaded.geometry[name], matrix) for matrix, name in map(loaded.graph.get, loaded.graph.nodes_geometry)]
    placed = [(mesh, matrix) for mesh, matrix in placed if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    count = sum(len(mesh.faces) for mesh, _ in placed)
    require(count, f"{path} holds no triangles")
    require(count <= MAX_TRIANGLES, f"{path} has {count:,} triangles, over the limit of {MAX_TRIANGLES:,}: simplify it")

    axes = np.array(_AXES[up or declared_up])
    to_world = np.eye(3)[np.abs(axes) - 1] * np.sign(axes)[:, None] * (scale or declared_scale)
    textures: dict[int, Array] = {}
    parts = []
    for mesh, matrix in placed:
        vertices = trimesh.transform_points(mesh.vertices, matrix) @ to_world.T
        parts.append(_dress(mesh, vertices[mesh.faces], textures))
    scene = join(path.stem, parts)
    require(np.isfinite(scene.triangles).all(), f"{path} has vertices that are not finite numbers")
    return scene


def _collada_frame(path: Path) -> tuple[str, float]:
    """The up axis and the unit in metres, neither of which trimesh applies."""
    root = ElementTree.parse(path).getroot()
    unit = root.find("{*}asset/{*}unit")
    up = root.findtext("{*}asset/{*}up_axis", "Y_UP").strip()[0].lower()
    return up, 1.0 if unit is None else float(unit.get("meter", 1))


def _dress(mesh: trimesh.Trimesh, triangles: Floats, textures: dict[int, Array]) -> Scene:
    """Give triangles the look of their mesh. `textures` keeps each picture decoded once."""
    visual = mesh.visual
    if visual.kind == "face":
        return painted("", triangles, visual.face_colors[:, None, :3])
    if visual.kind != "texture":
        return painted("", triangles, visual.vertex_colors[mesh.faces, :3])
    material = (
        visual.material
        if isinstance(visual.material, trimesh.visual.material.PBRMaterial)
        else visual.material.to_pbr()
    )
    part = painted("", triangles, (255, 255, 255) if material.baseColorFactor is None else material.baseColorFactor[:3])
    picture = material.baseColorTexture
    if picture is None or visual.uv is None:
        return part
    if id(picture) not in textures:
        decoded = picture.convert("RGB")
        decoded.thumbnail((_LARGEST_TEXTURE, _LARGEST_TEXTURE))
        textures[id(picture)] = np.asarray(decoded)
    uv = np.nan_to_num(visual.uv[mesh.faces], posinf=0, neginf=0).astype(np.float32)
    return replace(part, uv=uv, texture_of=np.zeros(len(uv), np.int32), textures=(textures[id(picture)],))
