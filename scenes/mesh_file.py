"""GLB, glTF, COLLADA, OBJ, PLY and STL files, through trimesh."""

import io
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import trimesh

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.scenes.contents import Contents, Part
from navol.scenes.polygons import mend_fans
from navol.scenes.scene import check_triangle_count
from navol.scenes.source import Layer

MAX_TEXT_BYTES = 600 << 20
_LAYER_SPACING = 10.0
_UNREAD_EXTENSIONS = ("EXT_mesh_gpu_instancing", "EXT_meshopt_compression", "KHR_meshopt_compression")
"""trimesh passes over these in silence, and the furniture would be missing."""

_Placed = list[tuple[trimesh.Trimesh, Floats]]


def read_mesh_file(path: Path, used: list[Path]) -> Contents:
    """The other files that are looked for are added to `used`."""
    placed, frame, referred = _load(path, whole=True)
    used += referred
    check_triangle_count(sum(len(mesh.faces) for mesh, _ in placed), path)
    if path.suffix.lower() in (".dae", ".obj", ".ply"):
        for mesh, _ in placed:
            faces = np.asarray(mesh.faces)
            mesh.faces = faces.ravel()[mend_fans(np.asarray(mesh.vertices)[faces])]
    return Contents([_part(mesh, matrix, slice(None)) for mesh, matrix in placed], *frame)


def read_layer(path: Path, layer: Layer, used: list[Path]) -> Contents:
    """One building of a stack, put back on the ground."""
    used.append(layer.twin)
    lift, parts = _LAYER_SPACING * layer.index, []
    for mesh, matrix in _stack(path, path.stat().st_mtime_ns):
        heights = (mesh.vertices @ matrix[2, :3] + matrix[2, 3] - lift)[mesh.faces[:, 0]]
        if len(faces := np.flatnonzero((heights >= -1) & (heights < _LAYER_SPACING - 1))):
            parts.append(_part(mesh, trimesh.transformations.translation_matrix([0, 0, -lift]) @ matrix, faces))
    check_triangle_count(sum(len(part.triangles) for part in parts), layer.twin)
    alone = read_mesh_file(layer.twin, used).parts if layer.twin.exists() else parts
    require(
        parts and np.allclose(_bounds(parts), _bounds(alone), atol=0.05),
        f"{path} does not hold {layer.twin.stem} at a height of {lift:.0f} m, so it was merged from another "
        f"selected.json: merge it again, or name {layer.twin.parent} to go without colours",
    )
    return Contents(parts, "z", 1.0)


def forget_stack() -> None:
    """Free the file that `read_layer` keeps open for the next of its layers."""
    _stack.cache_clear()


@lru_cache(1)
def _stack(path: Path, modified: int) -> _Placed:
    return _load(path, whole=False)[0]


def _bounds(parts: list[Part]) -> Floats:
    ends = np.array([(part.triangles.min((0, 1)), part.triangles.max((0, 1))) for part in parts])
    return np.array([ends[:, 0].min(0), ends[:, 1].max(0)])


class _Resolver(trimesh.resolvers.FilePathResolver):
    """Finds buffers, materials and textures as exporters name them, and notes where it looked."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._folder = path.parent
        self.tried: list[Path] = []

    def get(self, name: str) -> bytes:
        plain = unquote(name.strip()).replace("\\", "/").removeprefix("file://")
        for place in dict.fromkeys([name.strip(), plain, Path(plain).name]):
            self.tried.append(self._folder / place)
            if self.tried[-1].is_file():
                return self.tried[-1].read_bytes()
        raise FileNotFoundError(f"it refers to {name}, which is missing")


def _load(path: Path, whole: bool) -> tuple[_Placed, tuple[str | None, float | None], list[Path]]:
    kind, resolver = path.suffix.lower(), _Resolver(path)
    try:
        promised = _look_ahead(path, kind)
        check_triangle_count(promised if whole else 0, path)
        frame = _collada_frame(path) if kind == ".dae" else ("y", 1.0) if kind in (".glb", ".gltf") else (None, None)
        loaded = trimesh.load_scene(path, resolver=resolver, process=False)
        placed = [
            (loaded.geometry[name], matrix) for matrix, name in map(loaded.graph.get, loaded.graph.nodes_geometry)
        ]
    except NavolError:
        raise
    except Exception as error:  # The loaders fail on a damaged file with errors of every kind.
        raise NavolError(f"cannot read {path} as a {path.suffix} file: {error}") from error
    meshes = [(mesh, matrix) for mesh, matrix in placed if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    require(meshes, f"{path} holds no triangles" + ", only points or lines: make a mesh of them" * bool(placed))
    for mesh, _ in meshes:
        require(
            mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.vertices), f"{path} has faces with missing vertices"
        )
    return meshes, frame, resolver.tried


def _look_ahead(path: Path, kind: str) -> int:
    """Refuse what cannot be read, without loading it. Returns the triangles that the header promises, if it does."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(1 << 16)
        require(not head.startswith(b"version https://git-lfs"), f"{path} is a Git LFS pointer: run `git lfs pull`")
        if kind == ".glb":
            require(head.startswith(b"glTF"), f"cannot read {path}: it does not begin as a GLB file does")
            file.seek(20)
            return _gltf_triangles(json.loads(file.read(int.from_bytes(head[12:16], "little"))), path)
    if kind == ".stl" and size == 84 + 50 * int.from_bytes(head[80:84], "little"):
        return (size - 84) // 50
    require(
        size <= MAX_TEXT_BYTES,
        f"{path} is {size >> 20:,} MB, over the limit of {MAX_TEXT_BYTES >> 20} MB for {kind}: convert it to .glb",
    )
    if kind == ".gltf":
        return _gltf_triangles(json.loads(path.read_bytes()), path)
    faces = re.search(rb"^element face (\d+)", head, re.MULTILINE) if kind == ".ply" else None
    return int(faces[1]) if faces else 0


def _gltf_triangles(header: dict[str, Any], path: Path) -> int:
    for extension in set(_UNREAD_EXTENSIONS) & set(header.get("extensionsUsed", ())):
        raise NavolError(f"{path} uses {extension}, which navol cannot read: export it without")
    return sum(
        header["accessors"][primitive.get("indices", primitive["attributes"].get("POSITION"))]["count"] // 3
        for node in header.get("nodes", ())
        if "mesh" in node
        for primitive in header["meshes"][node["mesh"]]["primitives"]
        if primitive.get("mode", 4) == 4
    )


def _collada_frame(path: Path) -> tuple[str, float]:
    """The up axis and the unit in metres, neither of which trimesh applies."""
    with path.open("rb") as file:
        asset = next((item for _, item in ElementTree.iterparse(file) if item.tag.endswith("asset")), None)
    if asset is None:
        return "y", 1.0
    unit, up = asset.find("{*}unit"), asset.findtext("{*}up_axis", "").strip().lower()[:1]
    return up if up in ("x", "z") else "y", 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))


def _part(mesh: trimesh.Trimesh, matrix: Floats, chosen: Array | slice) -> Part:
    faces, visual = np.asarray(mesh.faces)[chosen], mesh.visual
    triangles = np.asarray(trimesh.transform_points(mesh.vertices, matrix))[faces]
    if visual.kind == "face":
        return Part(triangles, visual.face_colors[chosen, None, :3])
    if visual.kind != "texture":
        return Part(triangles, visual.vertex_colors[faces, :3])
    material = visual.material
    if not isinstance(material, trimesh.visual.material.PBRMaterial):
        material = material.to_pbr()
    colours = np.full(3, 255) if material.baseColorFactor is None else material.baseColorFactor[:3]
    if "color" in visual.vertex_attributes:
        tints = visual.vertex_attributes["color"][:, :3]
        colours = (colours * (tints / (np.iinfo(tints.dtype).max if tints.dtype.kind == "u" else 1)).clip(0, 1))[faces]
    # trimesh opens pictures in memory and leaves them undecoded.
    stream = getattr(material.baseColorTexture, "fp", None)
    if not isinstance(stream, io.BytesIO) or visual.uv is None or len(visual.uv) != len(mesh.vertices):
        return Part(triangles, colours)
    return Part(triangles, colours, np.asarray(visual.uv)[faces], stream.getvalue())
