"""glTF 2.0 and GLB files: what the default scene shows before any animation plays."""

from collections.abc import Iterator
from typing import NamedTuple

import DracoPy  # type: ignore[import-not-found]
import numpy as np
from trimesh.transformations import quaternion_matrix, translation_matrix

from navol.arrays import Array, Floats
from navol.scenes.readers.formats.contents import Contents, Part
from navol.scenes.readers.formats.gltf_data import GltfData, Json
from navol.scenes.readers.formats.mesh import Mesh, copies, skinned
from navol.scenes.readers.formats.polygons import check_indices, fans, strips
from navol.scenes.readers.formats.scene_file import ANIMATED, LINES_OR_POINTS, NO_UV, SceneFile
from navol.scenes.readers.formats.textures import GREY, Wrap, as_repeating, linear_to_bytes, transform_uv
from navol.scenes.scene import check_triangle_count

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
"""Primitive modes. The lower ones are points and lines."""
_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_OTHER_IMAGES = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")
_DRACO, _INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
_READ = (_DRACO, _INSTANCING, "KHR_mesh_quantization", "KHR_node_visibility", "KHR_texture_transform", *_OTHER_IMAGES)
_HARMLESS = (
    *("KHR_materials_", "EXT_materials_", "ADOBE_materials_", "FB_materials_", "MSFT_packing_", "KHR_technique"),
    *("KHR_lights_", "EXT_lights_", "KHR_audio", "KHR_xmp", "KHR_animation_pointer", "KHR_interactivity"),
    *("KHR_node_hoverability", "KHR_node_selectability", "MSFT_lod", "EXT_mesh_manifold"),
    *("EXT_mesh_features", "EXT_instance_features", "EXT_structural_metadata"),
)
"""Name prefixes of the extensions without which a scene has the same shape and, on the whole, the same colours."""
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
"""Compression extensions. A file that uses them but does not require them also holds its data uncompressed."""
_IDENTITY = np.eye(4)


class Placement(NamedTuple):
    mesh: Mesh
    matrix: Floats
    """(4, 4) the transform to the file's frame, for column vectors."""
    instances: Floats | None = None
    """(N, 4, 4) transforms of copies, which apply before `matrix`."""

    def part(self) -> Part:
        if self.instances is None:
            return self.mesh.placed(self.matrix)
        return copies(self.mesh.placed(_IDENTITY), (self.matrix @ self.instances).mT)


def read_gltf(file: SceneFile) -> Contents:
    reader = GltfReader(file)
    check_triangle_count(reader.triangle_count(), file.path)
    return Contents([placement.part() for placement in reader.placements()], "y", 1.0)


class GltfReader:
    def __init__(self, file: SceneFile) -> None:
        self._file, self._data = file, GltfData(file)
        self._json = self._data.json
        self._check_features()
        self._nodes: list[Json] = self._json.get("nodes", [])
        self._images: dict[int, bytes | None] = {}
        self._matrices: dict[int, Floats] = {}
        self._parents: dict[int, int] = {}
        for index, node in enumerate(self._nodes):
            for child in node.get("children", ()):
                if self._parents.setdefault(child, index) != index:
                    raise ValueError(f"node {child} has two parents")

    def triangle_count(self) -> int:
        """Return the number of triangles in the scene. It reads only the JSON, and no buffer."""
        accessors, total = self._json.get("accessors", []), 0
        for index, primitive in self._shown():
            corners = accessors[primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
            count = corners // 3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else corners - 2
            instancing = _extension(self._nodes[index], _INSTANCING).get("attributes", {})
            total += max(count, 0) * max((accessors[k]["count"] for k in instancing.values()), default=1)
        return total

    def placements(self) -> Iterator[Placement]:
        meshes: dict[tuple[object, ...], Mesh] = {}
        for index, primitive in self._shown():
            node = self._nodes[index]
            weights = node.get("weights", self._json["meshes"][node["mesh"]].get("weights", ()))
            skin = node.get("skin") if "JOINTS_0" in primitive["attributes"] else None
            if (key := (id(primitive), skin, *weights)) not in meshes:
                attributes = _Attributes(self._data, primitive, weights)
                points = attributes["POSITION"] if skin is None else self._posed(attributes, skin)
                meshes[key] = Mesh(
                    points,
                    attributes.faces(len(points)),
                    *self._appearance(primitive, attributes, len(points)),
                    self._opacity(primitive),
                )
            # A skin's joints place its mesh, and the mesh's own node does not.
            yield Placement(meshes[key], self._to_world(index) if skin is None else _IDENTITY, self._instances(node))

    def _check_features(self) -> None:
        version = str(self._json.get("asset", {}).get("version", "2.0"))
        if not version.startswith("2"):
            raise self._file.refusal(f"glTF {version}", "convert it to glTF 2.0")
        for name in self._json.get("extensionsRequired", ()):
            if name not in _READ and not name.startswith(_HARMLESS):
                raise self._file.refusal(f"the extension {name}", "export it without")
        for name in self._json.get("extensionsUsed", ()):
            if name not in _READ + _MESHOPT and not name.startswith(_HARMLESS):
                self._file.note(f"is read without its optional extension {name}")
        if self._json.get("animations"):
            self._file.note(ANIMATED)

    def _shown(self) -> Iterator[tuple[int, Json]]:
        """Each primitive that has triangles, with the index of its node."""
        roots = [index for index in range(len(self._nodes)) if index not in self._parents]
        if scenes := self._json.get("scenes"):
            roots = scenes[self._json.get("scene", 0)].get("nodes", ())
            if len(scenes) > 1:
                self._file.note(f"holds {len(scenes)} scenes, of which only the default one is read")
        pending, seen = list(roots), set()
        while pending:
            node = self._nodes[index := pending.pop()]
            if index in seen or not _extension(node, "KHR_node_visibility").get("visible", True):
                continue
            seen.add(index)
            pending += node.get("children", ())
            for primitive in self._json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
                if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                    self._file.note(LINES_OR_POINTS)
                elif "POSITION" in primitive["attributes"]:
                    yield index, primitive

    def _to_world(self, index: int) -> Floats:
        lineage = [index]
        while lineage[-1] in self._parents:
            lineage.append(self._parents[lineage[-1]])
            if len(lineage) > len(self._nodes):
                raise ValueError(f"node {lineage[-1]} is its own ancestor")
        for node in set(lineage).difference(self._matrices):
            self._matrices[node] = _local(self._nodes[node])
        matrices = [self._matrices[node] for node in reversed(lineage) if self._matrices[node] is not _IDENTITY]
        return np.linalg.multi_dot(matrices) if len(matrices) > 1 else next(iter(matrices), _IDENTITY)

    def _instances(self, node: Json) -> Floats | None:
        if not (attributes := _extension(node, _INSTANCING).get("attributes")):
            return None
        columns = {name.lower(): self._data.numbers(index) for name, index in attributes.items()}
        rows = zip(*columns.values(), strict=True)
        return np.array([_local(dict(zip(columns, row, strict=True))) for row in rows]).reshape(-1, 4, 4)

    def _posed(self, attributes: "_Attributes", index: int) -> Floats:
        skin, points = self._json["skins"][index], attributes["POSITION"]
        matrices = np.array([self._to_world(joint) for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            matrices = matrices @ self._data.numbers(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(matrices)].mT
        sets = [name.removeprefix("JOINTS_") for name in attributes.names if name.startswith("JOINTS_")]
        joints = np.hstack([attributes[f"JOINTS_{number}"] for number in sets]).astype(int)
        weights = np.hstack([attributes[f"WEIGHTS_{number}"] for number in sets])
        used = weights != 0
        return skinned(points, used.nonzero()[0], matrices, joints[used], weights[used])

    def _appearance(
        self, primitive: Json, attributes: "_Attributes", vertex_count: int
    ) -> tuple[Array, Floats | None, bytes | None]:
        """Return a primitive's colours, texture coordinates and texture file, as `Mesh` takes them."""
        if (tints := attributes.tints()) is not None and len(tints) < vertex_count:
            tints = None
        if "material" not in primitive:
            return GREY if tints is None else linear_to_bytes(tints), None, None
        factor, reference = _base_colour(self._json["materials"][primitive["material"]])
        colours = linear_to_bytes(np.array(factor[:3], np.float32) * (1 if tints is None else tints))
        if not reference:
            return colours, None, None
        texture, transform = self._json["textures"][reference["index"]], _extension(reference, "KHR_texture_transform")
        name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
        sources = [texture, *(_extension(texture, kind) for kind in _OTHER_IMAGES)]
        image = next((source["source"] for source in sources if "source" in source), None)
        if image is None:
            return colours, None, self._file.checked_texture(f"texture {reference['index']}", None)
        if not (picture := self._image(image)):
            return colours, None, None
        if name not in attributes.names or len(uv := attributes[name]) < vertex_count:
            self._file.note(NO_UV)
            return colours, None, None
        if transform:
            angle = -transform.get("rotation", 0)  # glTF's v runs downwards.
            uv = transform_uv(uv, transform.get("scale", 1), angle, transform.get("offset", 0))
        sampler = self._json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wraps = _WRAPS.get(sampler.get("wrapS", 0), "repeat"), _WRAPS.get(sampler.get("wrapT", 0), "repeat")
        return colours, *as_repeating(np.column_stack([uv[:, 0], 1 - uv[:, 1]]), picture, wraps)

    def _opacity(self, primitive: Json) -> float:
        material = self._json["materials"][primitive["material"]] if "material" in primitive else {}
        factor = _base_colour(material)[0]
        alpha = factor[3] if material.get("alphaMode") == "BLEND" and len(factor) > 3 else 1
        transmission = _extension(material, "KHR_materials_transmission")
        return alpha * (1 - transmission.get("transmissionFactor", 0) * ("transmissionTexture" not in transmission))

    def _image(self, index: int) -> bytes | None:
        if index not in self._images:
            self._images[index] = self._data.image(index)
        return self._images[index]


def _base_colour(material: Json) -> tuple[list[float], Json | None]:
    """Its factor, and the reference to its texture."""
    if glossy := _extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return glossy.get("diffuseFactor") or [1.0] * 4, glossy.get("diffuseTexture")
    metallic = material.get("pbrMetallicRoughness", {})
    return metallic.get("baseColorFactor") or [1.0] * 4, metallic.get("baseColorTexture")


class _Attributes:
    """The vertex attributes of a primitive, decompressed and with its morph targets applied."""

    def __init__(self, data: GltfData, primitive: Json, weights: list[float]) -> None:
        self._data = data
        self._primitive = primitive
        self._weights = weights
        self.names: dict[str, int] = primitive["attributes"]
        self._decoded: dict[str, Array] = {}
        self._faces: Array | None = None
        if draco := _extension(primitive, _DRACO):
            mesh = DracoPy.decode(bytes(data.view(draco["bufferView"])))
            arrays = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
            self._decoded = {name: arrays[key] for name, key in draco["attributes"].items() if key in arrays}
            self._faces = np.asarray(mesh.faces)

    def __getitem__(self, name: str) -> Floats:
        return self._morphed(name, self._data.numbers(self.names[name], self._decoded.get(name)))

    def _morphed(self, name: str, values: Floats) -> Floats:
        for weight, target in zip(self._weights, self._primitive.get("targets", ()), strict=False):
            if weight and name in target:
                values = values + weight * self._data.numbers(target[name])[:, : values.shape[1]]
        return values

    def tints(self) -> Floats | None:
        """Return the linear vertex colours (V, 3), or None if there are none."""
        if "COLOR_0" not in self.names:
            return None
        stored = self._decoded["COLOR_0"] if "COLOR_0" in self._decoded else self._data.accessor(self.names["COLOR_0"])
        # Integer colours are always normalized, though not every exporter says so.
        full = np.iinfo(stored.dtype).max if stored.dtype.kind in "iu" else 1
        return self._morphed("COLOR_0", stored[:, :3] / np.float32(full))

    def faces(self, vertex_count: int) -> Array:
        faces, primitive = self._faces, self._primitive
        if faces is None:
            indexed = "indices" in primitive
            corners = self._data.accessor(primitive["indices"]).ravel() if indexed else np.arange(vertex_count)
            if (mode := primitive.get("mode", _TRIANGLES)) != _TRIANGLES:
                faces = corners[{_STRIP: strips, _FAN: fans}[mode](np.array([len(corners)]))]
            elif len(corners) % 3:
                raise ValueError(f"a list of triangles has {len(corners)} corners")
            else:
                faces = corners.reshape(-1, 3)
        check_indices(faces, vertex_count)
        return faces


def _extension(owner: Json, name: str) -> Json:
    return (owner.get("extensions") or {}).get(name) or {}


def _local(node: Json) -> Floats:
    matrix = np.array(node["matrix"], float).reshape(4, 4).T if "matrix" in node else _IDENTITY
    if "translation" in node:
        matrix = matrix @ translation_matrix(node["translation"])
    if "rotation" in node:
        x, y, z, w = node["rotation"]
        matrix = matrix @ quaternion_matrix([w, x, y, z])
    if "scale" in node:
        matrix = matrix @ np.diag([*node["scale"], 1.0])
    return _IDENTITY if np.abs(matrix - _IDENTITY).max() <= 1e-8 else matrix
