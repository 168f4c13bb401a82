"""The primitives of a COLLADA geometry, as triangles."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from navol.arrays import Array, Floats
from navol.scenes.readers.formats.collada_document import ColladaDocument, child, integers
from navol.scenes.readers.formats.polygons import check_indices, cut_polygons, cut_with_holes, fans, strips
from navol.scenes.readers.formats.scene_file import LINES_OR_POINTS, SceneFile

_SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")


class Input(NamedTuple):
    semantic: str
    set: str | None
    source: Element
    indices: Array
    """(C,) the row of the source at each corner."""


class Primitive(NamedTuple):
    """C corners and F triangles with one material."""

    vertices: Array
    """(C,) the index of the position at each corner."""
    faces: Array
    """(F, 3) indices of corners."""
    inputs: list[Input]
    symbol: str | None
    """The name to which an instance binds a material."""


def positions(document: ColladaDocument, geometry: Element) -> Floats:
    """Return the vertex positions (V, 3) of a <geometry>."""
    mesh = child(geometry, "mesh")
    points = document.values(document.source(mesh, child(mesh, "vertices/input[@semantic='POSITION']")))[:, :3]
    return points if points.shape[1] == 3 else np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def read_primitives(file: SceneFile, document: ColladaDocument, geometry: Element) -> list[Primitive]:
    for tag in ("brep", "convex_mesh"):
        if geometry.find(tag) is not None:
            raise file.refusal(f"<{tag}> geometry", "export it as a polygon mesh")
    if any(geometry.find(path) is not None for path in ("spline", "mesh/lines/p", "mesh/linestrips/p")):
        file.note(LINES_OR_POINTS)
    surfaces = [
        element
        for element in geometry.iterfind("mesh/*")
        if element.tag in _SURFACES and any(text.strip() for p in element.iter("p") for text in p.itertext())
    ]
    points = positions(document, geometry) if surfaces else np.empty((0, 3))
    return [_primitive(document, child(geometry, "mesh"), element, points) for element in surfaces]


def _primitive(document: ColladaDocument, mesh: Element, element: Element, points: Floats) -> Primitive:
    stride = 1 + max(int(given.get("offset", 0)) for given in element.iterfind("input"))
    plain = [integers(ring) for ring in element.iterfind("p")]
    holed = [[integers(ring) for ring in (child(ph, "p"), *ph.iterfind("h"))] for ph in element.iterfind("ph")]
    rings = plain + [ring for polygon in holed for ring in polygon]
    if any(len(ring) % stride for ring in rings):
        raise ValueError(f"the indices of <{element.tag}> do not fit its inputs")
    table = np.concatenate(rings).reshape(-1, stride)
    vertices = table[:, int(child(element, "input[@semantic='VERTEX']").get("offset", 0))]
    check_indices(vertices, len(points))

    counts = np.array([len(ring) // stride for ring in plain], int)
    first = counts.sum()
    if element.tag == "polylist":
        counts = integers(child(element, "vcount")).astype(int)
    elif element.tag == "triangles":
        counts = np.full(first // 3, 3)
    if counts.sum() != first or counts.min(initial=0) < 0:
        raise ValueError(f"<{element.tag}> has {first} corners, and its faces need {counts.sum()}")
    cut = {"tristrips": strips, "trifans": fans}.get(element.tag)
    faces = [cut(counts) if cut else cut_polygons(points, vertices[:first], counts)]
    for polygon in holed:
        counts = np.array([len(ring) // stride for ring in polygon if len(ring)])
        faces.append(first + cut_with_holes(points[vertices[first : first + counts.sum()]], counts))
        first += counts.sum()

    inputs = []
    for given in (*element.iterfind("input"), *mesh.iterfind("vertices/input")):
        if (semantic := given.get("semantic")) in ("TEXCOORD", "COLOR"):
            indices = table[:, int(given.attrib["offset"])] if "offset" in given.attrib else vertices
            inputs.append(Input(semantic, given.get("set"), document.source(mesh, given), indices))
    return Primitive(vertices, np.concatenate(faces), inputs, element.get("material"))
