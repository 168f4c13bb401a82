"""PLY files, as text or binary, with polygons of any size or triangle strips."""

import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from navol.arrays import Array, kernel
from navol.scenes.readers.formats.contents import Contents, Part
from navol.scenes.readers.formats.number_lines import number_lines
from navol.scenes.readers.formats.polygons import (
    check_indices,
    cut_in_hashed_order,
    places_within,
    strips,
    triangle_counts,
)
from navol.scenes.readers.formats.scene_file import LINES_OR_POINTS, NO_UV, SceneFile
from navol.scenes.readers.formats.textures import GREY, WHITE, colour_bytes
from navol.scenes.scene import check_triangle_count

_C_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_SIZED_TYPE = re.compile(r"u?int(8|16|32|64)|float(16|32|64)|double")
"""Matches the PLY types that have the same name in NumPy."""
_COLOURS = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
_UVS = (("texture_u", "texture_v"), ("u", "v"), ("s", "t"), ("texture_s", "texture_t"))
_CUT_SHORT = "it is shorter than its header says"


class _Property(NamedTuple):
    name: str
    dtype: np.dtype
    count_dtype: np.dtype | None
    """The type of a list's length, or None if the property is not a list."""


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


def read_ply(file: SceneFile) -> Contents:
    with file.path.open("rb") as stream:
        is_text, elements, textures = _header(stream, file.path)
        tables = (_text_tables if is_text else _binary_tables)(stream.read(), elements)
    rows = {element.name: element.rows for element in elements}
    if rows.get("edge") or (rows.get("vertex") and not rows.get("face") and not rows.get("tristrips")):
        file.note(LINES_OR_POINTS)
    parts = []
    for name in ("face", "tristrips"):
        if rows.get(name):
            parts += _parts(file, tables["vertex"], tables[name], name == "tristrips", textures)
    return Contents(parts, None, None)


def _parts(file: SceneFile, vertices: "_Table", faces: "_Table", as_strips: bool, textures: list[str]) -> list[Part]:
    """Return the triangles of the element `faces`, as one part for each texture."""
    if (points := vertices.columns(("x", "y", "z"))) is None:
        raise ValueError("its vertices have no x, y and z")
    lists = faces.list_names()
    indices, counts = faces.lists(next((name for name in lists if name.startswith("vertex_ind")), lists[0]))
    indices, row_of_corner = indices.astype(np.int64), np.arange(len(counts), dtype=np.int32).repeat(counts)
    if as_strips:
        # A strip ends at the index -1, and with its row.
        kept = indices != -1
        counts = np.bincount((np.cumsum(~kept) + row_of_corner)[kept])
        indices, row_of_corner = indices[kept], row_of_corner[kept]
    check_indices(indices, len(points))
    check_triangle_count(int(triangle_counts(counts).sum()), file.path)
    corners = strips(counts) if as_strips else cut_in_hashed_order(points, indices, counts, by_size=True)
    triangles, rows = indices[corners], row_of_corner[corners[:, 0]]

    if (tints := vertices.columns(*_COLOURS)) is not None:
        colours = _bytes(tints)[triangles]
    elif (tints := faces.columns(*_COLOURS)) is not None:
        colours = _bytes(tints)[rows, None]
    else:
        colours = np.broadcast_to(GREY, (len(triangles), 1, 3))
    uv = None
    if textures and "texcoord" in lists and len(pairs := faces.lists("texcoord")[0]) == 2 * len(indices):
        uv = pairs.reshape(-1, 2)[corners]
    elif textures and (at_vertices := vertices.columns(*_UVS)) is not None:
        uv = at_vertices[triangles]
    whole = points.astype(float)[triangles]
    if uv is None:
        if textures:
            file.note(NO_UV)
        return [Part(whole, colours)]
    numbers = faces.columns(("texnumber",))
    texture_of = np.zeros(len(rows), int) if numbers is None else numbers[rows, 0]
    parts = []
    for number in np.unique(texture_of).tolist():
        chosen = texture_of == number
        picture = file.texture(textures[number]) if 0 <= number < len(textures) else None
        parts.append(Part(whole[chosen], WHITE if picture else colours[chosen], uv[chosen], picture))
    return parts


def _bytes(colours: Array) -> Array:
    if colours.dtype.kind == "f" and colours.max() <= 1.001:
        return colour_bytes(colours)
    return colour_bytes(colours / (65535 if colours.max() > 255 else 255)) if colours.itemsize > 1 else colours


def _header(stream: BinaryIO, path: Path) -> tuple[bool, list[_Element], list[str]]:
    """Whether the body is text, its elements, and the names of its textures."""
    if b"ply" not in stream.readline().lower():
        raise ValueError("it does not begin with the word ply")
    encoding = "ascii"
    elements: list[_Element] = []
    textures: list[str] = []

    def dtype(name: str) -> np.dtype:
        if name not in _C_TYPES and not _SIZED_TYPE.fullmatch(name):
            raise ValueError(f"its header has the unknown type {name!r}")
        return np.dtype(_C_TYPES.get(name, name)).newbyteorder(">" if "big" in encoding else "<")

    for raw in stream:
        line = raw.decode(errors="surrogateescape").strip()
        match line.split():
            case ["format", name, *_]:
                encoding = name.lower()
            case ["element", name, count] if int(count) >= 0:
                check_triangle_count(int(count) if name == "face" else 0, path)
                elements.append(_Element(name, int(count), []))
            case ["property", "list", count_type, item_type, name]:
                elements[-1].properties.append(_Property(name, dtype(item_type), dtype(count_type)))
            case ["property", item_type, name]:
                elements[-1].properties.append(_Property(name, dtype(item_type), None))
            case ["element" | "property", *_]:
                raise ValueError(f"its header has the line {line!r}")
            case ["end_header"]:
                return encoding == "ascii", [element for element in elements if element.properties], textures
            case _:
                textures += re.findall(r"texturefile\s+(.+)", line, re.IGNORECASE)
    raise ValueError("its header does not end")


class _Table:
    """The rows of one element. `body` has a binary file's bytes, or a text file's numbers. It is read on demand."""

    def __init__(self, element: _Element, body: Array, starts: Array) -> None:
        self._properties = {item.name: item for item in element.properties}
        self._body, self._starts = body, starts

    def list_names(self) -> list[str]:
        return [item.name for item in self._properties.values() if item.count_dtype is not None]

    def columns(self, *choices: tuple[str, ...]) -> Array | None:
        """(rows, K) values of the first choice of K properties that the element has."""
        for names in choices:
            if set(names) <= self._properties.keys():
                return np.column_stack([self._fetch(self._places(n), self._properties[n].dtype) for n in names])
        return None

    def lists(self, name: str) -> tuple[Array, Array]:
        """Return a list property's values, concatenated over all rows, and the length of each row's list."""
        _, dtype, count_dtype = self._properties[name]
        assert count_dtype is not None
        places = self._places(name)
        counts = self._counts(places, count_dtype)
        firsts, width = places + self._width(count_dtype), self._width(dtype)
        self._check_rows(firsts + counts * width)
        items = firsts.repeat(counts) + places_within(counts) * width
        return self._fetch(items, dtype), counts

    def _places(self, wanted: str) -> Array:
        places = self._starts
        for name, dtype, count_dtype in self._properties.values():
            if name == wanted:
                break
            if count_dtype is not None:
                places = places + self._width(count_dtype) + self._counts(places, count_dtype) * self._width(dtype)
            else:
                places = places + self._width(dtype)
        self._check_rows(places + 1)
        return places

    def _check_rows(self, ends: Array) -> None:
        if (ends[:-1] > self._starts[1:]).any():
            raise ValueError("a line has fewer numbers than its header says")

    def _counts(self, places: Array, dtype: np.dtype) -> Array:
        counts = self._fetch(places, dtype).astype(np.int64)
        if counts.min(initial=0) < 0 or counts.sum() > len(self._body):
            raise ValueError(_CUT_SHORT)
        return counts

    def _width(self, dtype: np.dtype) -> int:
        return dtype.itemsize if self._body.dtype == np.uint8 else 1

    def _fetch(self, places: Array, dtype: np.dtype) -> Array:
        values = self._body
        if values.dtype == np.uint8:  # A value may begin at any byte.
            values = np.ndarray(max(len(values) - dtype.itemsize + 1, 0), dtype, values.data, strides=(1,))
        if places.max(initial=-1) >= len(values):
            raise ValueError(_CUT_SHORT)
        return values[places].astype(dtype.newbyteorder("="), copy=False)


def _text_tables(text: bytes, elements: list[_Element]) -> dict[str, _Table]:
    values, counts = number_lines(text)
    starts, tables = counts.cumsum() - counts, {}
    for element in elements:
        if len(starts) < element.rows:
            raise ValueError(_CUT_SHORT)
        tables[element.name], starts = _Table(element, values, starts[: element.rows]), starts[element.rows :]
    return tables


def _binary_tables(data: bytes, elements: list[_Element]) -> dict[str, _Table]:
    body = np.frombuffer(data, np.uint8)
    tables = {}
    end = 0
    for element in elements:
        if element.rows > len(body) - end:
            raise ValueError(_CUT_SHORT)
        layout = [
            (dtype.itemsize, 0, 0) if count is None else (dtype.itemsize, count.itemsize, count.str[0] == ">")
            for _, dtype, count in element.properties
        ]
        starts, end = _walk(body, end, element.rows, np.array(layout, np.int64))
        if end > len(body):
            raise ValueError(_CUT_SHORT)
        tables[element.name] = _Table(element, body, starts)
    if data[end:].strip(b"\0\r\n "):
        raise ValueError("it is longer than its header says")
    return tables


@kernel
def _walk(body: Array, at: int, rows: int, layout: Array) -> tuple[Array, int]:
    """Where each row begins, and where the last one ends: past the body if that is too short.

    For each property, `layout` gives the bytes of a value, the bytes of a list's length, and 1 if that is big-endian.
    """
    starts = np.empty(rows, np.int64)
    for row in range(rows):
        starts[row] = at
        for k in range(len(layout)):
            size, count_size, big_endian = layout[k, 0], layout[k, 1], layout[k, 2]
            if at + count_size > len(body):
                return starts, len(body) + 1
            count = 0 if count_size else 1
            for byte in range(count_size):
                count = min(256 * count + body[at + (byte if big_endian else count_size - 1 - byte)], len(body))
            at += count_size + count * size
    return starts, at
