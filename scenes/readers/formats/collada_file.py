"""COLLADA 1.4 and 1.5 files: what the visual scene shows before any animation plays.

pycollada leaves out polygons with holes, controllers, external references and whatever it finds broken, so navol
walks the XML itself.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
from trimesh.transformations import rotation_matrix

from navol.arrays import Floats
from navol.scenes.readers.formats.collada_document import ColladaDocument, child, integers, numbers
from navol.scenes.readers.formats.collada_geometry import Input, Primitive, positions, read_primitives
from navol.scenes.readers.formats.collada_materials import Material, read_material
from navol.scenes.readers.formats.contents import Contents, Part
from navol.scenes.readers.formats.mesh import Mesh, skinned
from navol.scenes.readers.formats.scene_file import ANIMATED, NO_UV, SceneFile
from navol.scenes.readers.formats.textures import GREY, as_repeating, colour_bytes, transform_uv
from navol.scenes.scene import check_triangle_count

_SHAPES = ("instance_geometry", "instance_controller")
_TRANSFORM_SIZES = {"matrix": 16, "translate": 3, "scale": 3, "rotate": 4, "lookat": 9, "skew": 7}


def read_collada(file: SceneFile) -> Contents:
    document = ColladaDocument(file)
    root = document.root
    if (instance := root.find("scene/instance_visual_scene")) is not None:
        scene = document.follow(instance, "url", "visual_scene")
    else:
        scene = child(root, "library_visual_scenes/visual_scene")
    if root.find("library_animations//channel") is not None:
        file.note(ANIMATED)
    reader = _Reader(file, document, scene)
    check_triangle_count(reader.triangle_count(scene), file.path)
    return Contents(list(reader.parts(scene, np.eye(4))), *document.frame(root))


class _Reader:
    """Walks a visual scene. Matrices multiply column vectors, and are in the unit and the axes of the whole file."""

    def __init__(self, file: SceneFile, document: ColladaDocument, scene: Element) -> None:
        self._file = file
        self._document = document
        self._scene = scene
        self._frame = document.frame(document.root)
        self._counts: dict[Element, int | None] = {}
        self._primitives: dict[Element, list[Primitive]] = {}
        self._materials: dict[Element, Material | None] = {}
        self._parents: dict[Element, Element] = {}

    def triangle_count(self, element: Element) -> int:
        """Return the number of triangles under a node or in an instance, without making any copies."""
        if element not in self._counts:
            self._counts[element] = None
            if element.tag in _SHAPES:
                self._counts[element] = sum(len(primitive.faces) for primitive in self._primitives_of(element))
            else:
                self._counts[element] = sum(map(self.triangle_count, self._children(element)))
        if (count := self._counts[element]) is None:
            raise ValueError(f"the node {element.get('id')} is an instance of itself")
        return count

    def parts(self, node: Element, outer: Floats) -> Iterator[Part]:
        matrix = outer @ self._local(node)
        for inner in filter(self.triangle_count, self._children(node)):
            if inner.tag not in _SHAPES:
                yield from self.parts(inner, matrix)
                continue
            points, is_placed = self._points(self._target(inner), inner)
            for primitive in self._primitives_of(inner):
                yield self._mesh(points, primitive, inner).placed(np.eye(4) if is_placed else matrix)

    def _children(self, node: Element) -> Iterator[Element]:
        for inner in node:
            if inner.tag == "instance_node":
                yield self._document.follow(inner, "url", "node", "visual_scene")
            elif inner.tag in ("node", *_SHAPES):
                yield inner

    def _target(self, instance: Element) -> Element:
        return self._document.follow(instance, "url", instance.tag.removeprefix("instance_"))

    def _base(self, controller: Element) -> tuple[Element, Element]:
        """A controller's <skin> or <morph>, and the geometry or controller that it deforms."""
        deformer = child(controller, "morph" if controller.find("skin") is None else "skin")
        return deformer, self._document.follow(deformer, "source", "geometry", "controller")

    def _geometry(self, shape: Element) -> Element:
        return shape if shape.tag == "geometry" else self._geometry(self._base(shape)[1])

    def _primitives_of(self, instance: Element) -> list[Primitive]:
        geometry = self._geometry(self._target(instance))
        if geometry not in self._primitives:
            self._primitives[geometry] = read_primitives(self._file, self._document, geometry)
        return self._primitives[geometry]

    def _points(self, shape: Element, instance: Element) -> tuple[Floats, bool]:
        """The positions of a geometry or controller, and whether a skin's joints have put them in their place."""
        document = self._document
        if shape.tag == "geometry":
            points, frame = positions(document, shape), document.frame(shape)
            if frame == self._frame != document.frame(instance) and shape.find("asset") is None:
                # Programs disagree on whether the node's unit then holds for the geometry.
                feature = "a node whose <asset> has another unit or up axis than its geometry"
                raise self._file.refusal(feature, "export it with one unit and one up axis")
            return points if frame == self._frame else points @ frame.into(self._frame)[:3, :3].T, False
        deformer, base = self._base(shape)
        points, is_placed = self._points(base, instance)
        if deformer.tag == "skin":
            return self._skinned(points, deformer, instance), True
        weights = document.values(self._source(deformer, "targets", "MORPH_WEIGHT")).ravel()
        names = _names(self._source(deformer, "targets", "MORPH_TARGET"))
        morphed = points * (1 if deformer.get("method") == "RELATIVE" else 1 - weights.sum())
        for name, weight in zip(names, weights, strict=True):
            if (target := document.find(deformer, f"#{name}", "geometry")) is None:
                raise ValueError(f"the morph target {name} is missing")
            morphed = morphed + weight * self._points(target, instance)[0]
        return morphed, is_placed

    def _source(self, deformer: Element, group: str, semantic: str) -> Element:
        return self._document.source(deformer, child(deformer, f"{group}/input[@semantic='{semantic}']"))

    def _skinned(self, points: Floats, skin: Element, instance: Element) -> Floats:
        document = self._document
        shape = skin.find("bind_shape_matrix")
        bind_shape = self._converted(np.eye(4) if shape is None else numbers(shape).reshape(4, 4), skin)
        inverses = document.values(self._source(skin, "joints", "INV_BIND_MATRIX")).reshape(-1, 4, 4)
        joints = [self._joint(name, instance) for name in _names(self._source(skin, "joints", "JOINT"))]
        # The joint -1 is the bind shape itself.
        matrices = np.array([*(np.array(joints) @ self._converted(inverses, skin)), np.eye(4)])
        influences = child(skin, "vertex_weights")
        offsets = {given.get("semantic"): int(given.get("offset", 0)) for given in influences.iterfind("input")}
        table = integers(child(influences, "v")).reshape(-1, max(offsets.values()) + 1)
        counts = integers(child(influences, "vcount"))
        weights = document.values(self._source(skin, "vertex_weights", "WEIGHT"))[table[:, offsets["WEIGHT"]], 0]
        bound = points @ bind_shape[:3, :3].T + bind_shape[:3, 3]
        return skinned(bound, np.arange(len(counts)).repeat(counts), matrices, table[:, offsets["JOINT"]], weights)

    def _joint(self, name: str, instance: Element) -> Floats:
        """The matrix of the joint with that sid or id, looked for under the instance's skeletons and then anywhere."""
        skeletons = [self._document.find(instance, url.text or "", "node") for url in instance.iterfind("skeleton")]
        roots = [root for root in (*skeletons, self._scene) if root is not None]
        matches = (
            node for root in roots for key in ("sid", "id", "name") for node in root.iter() if node.get(key) == name
        )
        if (joint := next((node for node in matches if node.tag == "node"), None)) is None:
            raise ValueError(f"the joint {name} of a skin is missing")
        pending = [] if self._parents else [self._scene]
        while pending:
            for inner in self._children(node := pending.pop()):
                if inner not in self._parents:
                    self._parents[inner] = node
                    pending.append(inner)
        matrix = self._local(joint)
        while (joint := self._parents.get(joint)) is not None:
            matrix = self._local(joint) @ matrix
        return matrix

    def _local(self, node: Element) -> Floats:
        matrix: Floats = np.eye(4, dtype=np.float32)
        for element in node:
            if element.tag in _TRANSFORM_SIZES:
                matrix = matrix @ _transform(element)
        return self._converted(matrix, node)

    def _converted(self, matrices: Floats, owner: Element) -> Floats:
        """Convert matrices from the unit and the axes of the element `owner` to those of the whole file."""
        frame = self._document.frame(owner)
        return matrices if frame == self._frame else frame.into(self._frame) @ matrices @ self._frame.into(frame)

    def _mesh(self, points: Floats, primitive: Primitive, instance: Element) -> Mesh:
        mesh = Mesh(points[primitive.vertices], primitive.faces, GREY)
        bindings = instance.iterfind("bind_material/technique_common/instance_material")
        binding = next((found for found in bindings if found.get("symbol") == primitive.symbol), None)
        if binding is None or (material := self._material(binding)) is None:
            tints = self._at_corners([given for given in primitive.inputs if given.semantic == "COLOR"], 3)
            return mesh if tints is None else mesh._replace(colours=colour_bytes(tints))
        mesh = mesh._replace(colours=material.colour, opacity=material.opacity)
        if not material.picture:
            return mesh
        chosen = {bound.get("semantic"): bound.get("input_set") for bound in binding.iterfind("bind_vertex_input")}
        sets = [given for given in primitive.inputs if given.semantic == "TEXCOORD"]
        sets.sort(key=lambda given: given.set != chosen.get(material.texcoord, ""))
        if (uv := self._at_corners(sets, 2)) is None:
            self._file.note(NO_UV)
            return mesh
        uv, picture = as_repeating(
            transform_uv(uv, material.scale, 0, material.offset), material.picture, material.wraps
        )
        return mesh._replace(uv=uv, picture=picture)

    def _material(self, binding: Element) -> Material | None:
        element = self._document.find(binding, binding.get("target", ""), "material")
        if element is not None and element not in self._materials:
            self._materials[element] = read_material(self._file, self._document, element)
        if element is None or self._materials[element] is None:
            self._file.note("refers to materials that are missing")
            return None
        return self._materials[element]

    def _at_corners(self, inputs: list[Input], width: int) -> Floats | None:
        """Return the first input's values (C, width) at each corner, or None. Exporters write index -1 for no value."""
        if not inputs or not len(values := self._document.values(inputs[0].source)) or values.shape[1] < width:
            return None
        return values[:, :width].take(inputs[0].indices, axis=0, mode="clip")


def _names(source: Element) -> list[str]:
    return " ".join(array.text or "" for array in source if array.tag.endswith("_array")).split()


def _transform(element: Element) -> Floats:
    values, matrix = numbers(element), np.eye(4, dtype=np.float32)
    if len(values) != _TRANSFORM_SIZES[element.tag]:
        raise ValueError(f"<{element.tag}> has {len(values)} numbers, not {_TRANSFORM_SIZES[element.tag]}")
    match element.tag:
        case "matrix":
            matrix = values.reshape(4, 4)
        case "translate":
            matrix[:3, 3] = values
        case "scale":
            matrix[:3, :3] = np.diag(values)
        case "rotate" if values[:3].any():
            matrix = rotation_matrix(np.radians(float(values[3])), values[:3].astype(float))
        case "lookat":
            eye, interest, up = values.reshape(3, 3)
            back = _unit(eye - interest)
            right = _unit(np.cross(up, back))
            matrix[:3] = np.column_stack([right, np.cross(back, right), back, eye])
        case "skew":
            # Points slide along the second axis, by as much as turns the first axis through the angle.
            turned, along = values[1:4], _unit(values[4:])
            across = _unit(turned - (turned @ along) * along)
            slope = (turned @ along) / (turned @ across)
            matrix[:3, :3] += (np.tan(np.arctan(slope) + np.radians(values[0])) - slope) * np.outer(along, across)
    return matrix


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
