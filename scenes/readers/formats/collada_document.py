"""The XML of a COLLADA file and of those that it refers to: addresses, units and arrays."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from navol.arrays import Array, Floats
from navol.scenes.readers.formats.scene_file import SceneFile

_TO_Y_UP = {
    "x": np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "y": np.eye(3),
    "z": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
}
_INDEX_LISTS = ("p", "ph", "h")


class Frame(NamedTuple):
    up: str
    unit: float
    """The length of the unit, in metres."""

    def into(self, other: "Frame") -> Floats:
        """Return the matrix (4, 4) that transforms coordinates in this frame to `other`."""
        matrix = np.eye(4)
        matrix[:3, :3] = _TO_Y_UP[other.up].T @ _TO_Y_UP[self.up] * (self.unit / other.unit)
        return matrix


class _Scope(NamedTuple):
    path: Path
    frame: Frame
    """The up axis and the unit of the nearest <asset> around an element."""


class ColladaDocument:
    """The parsed XML of a scene. Namespaces are removed from tags, so that versions 1.4 and 1.5 look alike."""

    def __init__(self, file: SceneFile) -> None:
        self._file = file
        self._roots: dict[Path, Element] = {}
        self._scopes: dict[Element, _Scope] = {}
        self._ids: dict[tuple[Path, str, str], Element] = {}
        self._values: dict[Element, Floats] = {}
        self.root = self._open(file.path)

    def frame(self, element: Element) -> Frame:
        return self._scopes[element].frame

    def folder(self, element: Element) -> Path:
        return self._scopes[element].path.parent

    def find(self, origin: Element, url: str, *tags: str) -> Element | None:
        """Return the element that a URL in `origin` points to, or None. Ids are often reused, so it must have one of
        `tags`.
        """
        name, _, key = url.strip().rpartition("#")
        path = self._scopes[origin].path
        if name:
            if (other := self._file.find(name, path.parent)) is None:
                return None
            path = self._scopes[self._open(other)].path
        places = ((path, tag, spelling) for tag in tags for spelling in (key, unquote(key)))
        return next((self._ids[place] for place in places if place in self._ids), None)

    def follow(self, origin: Element, attribute: str, *tags: str) -> Element:
        """Like `find`, for the URL in an attribute, but a missing target is an error. It is for geometry."""
        url = origin.get(attribute, "")
        if (found := self.find(origin, url, *tags)) is not None:
            return found
        if name := url.rpartition("#")[0]:
            self._file.need(name, self.folder(origin))
        raise ValueError(f"<{origin.tag}> refers to {url}, which it does not hold")

    def source(self, owner: Element, given: Element) -> Element:
        """The <source> or <vertices> of an <input>. Exporters reuse ids, so those in the owner go first."""
        key = given.get("source", "").removeprefix("#")
        for tag in ("vertices", "source") if given.get("semantic") == "VERTEX" else ("source",):
            for child in owner.iterfind(tag):
                if child.get("id") == key:
                    return child
        return self.follow(given, "source", "source", "vertices")

    def values(self, source: Element) -> Floats:
        """(N, K) the numbers of a <source>, as its accessor lays them out."""
        if source not in self._values:
            accessor = child(source, "technique_common/accessor")
            array = source.find("float_array")
            array = self.follow(accessor, "source", "float_array", "int_array") if array is None else array
            params = accessor.findall("param")
            wanted = [place for place, param in enumerate(params) if param.get("name")] or list(range(len(params)))
            if len(params) == 1 and params[0].get("type") == "float4x4":
                wanted = list(range(16))
            stride = max(int(accessor.get("stride", 1)), len(params), len(wanted))
            flat = numbers(array)[int(accessor.get("offset", 0)) :]
            self._values[source] = flat[np.arange(0, len(flat) - wanted[-1], stride)[:, None] + wanted]
        return self._values[source]

    def _open(self, path: Path) -> Element:
        if (key := path.resolve()) in self._roots:
            return self._roots[key]
        root = self._roots[key] = ElementTree.parse(path).getroot()
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        if root.tag != "COLLADA":
            raise ValueError(f"{path.name} holds <{root.tag}>, not <COLLADA>")
        pending = [(root, _Scope(path, Frame("y", 1.0)))]
        while pending:
            element, scope = pending.pop()
            if (asset := element.find("asset")) is not None:
                scope = _Scope(path, _declared(asset, scope.frame))
            self._scopes[element] = scope
            if "id" in element.attrib:
                self._ids.setdefault((path, element.tag, element.attrib["id"]), element)
            pending += [(inner, scope) for inner in element if inner.tag not in _INDEX_LISTS]
        return root


def child(element: Element, path: str) -> Element:
    """Return a child element that the specification requires. Raises ValueError if it is missing."""
    if (found := element.find(path)) is None:
        raise ValueError(f"<{element.tag}> has no {path}")
    return found


def numbers(element: Element) -> Floats:
    """Parse an element's text as floats. It accepts decimal commas, and Windows' spellings of NaN such as -1.#IND00."""
    text = (element.text or "").replace(",", ".")
    return _parsed(re.sub(r"\S*#\S*", "nan", text) if "#" in text else text, np.float32, element)


def integers(element: Element) -> Array:
    return _parsed(element.text or "", np.int32, element)


def _parsed(text: str, dtype: type, element: Element) -> Array:
    try:
        return np.empty(0, dtype) if not text or text.isspace() else np.fromstring(text, dtype, sep=" ")
    except ValueError:
        raise ValueError(f"<{element.tag}> has text where numbers should be") from None


def _declared(asset: Element, outer: Frame) -> Frame:
    unit, up = asset.find("unit"), asset.findtext("up_axis", "").strip().lower()[:1]
    metres = outer.unit if unit is None else float(unit.get("meter", "1").replace(",", "."))
    return Frame(up if up in _TO_Y_UP else outer.up, metres)
