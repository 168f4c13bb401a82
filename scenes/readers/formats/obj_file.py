"""Wavefront OBJ files and their MTL material libraries."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from trimesh.util import decode_text

from navol.arrays import Array, Floats, kernel
from navol.scenes.readers.formats.contents import Contents, Part
from navol.scenes.readers.formats.number_lines import NEWLINE, SPACE, number_lines
from navol.scenes.readers.formats.polygons import check_indices, cut_in_hashed_order, places_within, triangle_counts
from navol.scenes.readers.formats.scene_file import LINES_OR_POINTS, NO_UV, SceneFile
from navol.scenes.readers.formats.textures import GREY, WHITE, Wrap, as_repeating, colour_bytes, transform_uv
from navol.scenes.scene import check_triangle_count

_SLASH, _MINUS, _PLUS, _ZERO, _NINE = b"/-+09"
_STATEMENT = re.compile(rb"\n(usemtl|mtllib|surf|call|curv|l|p)(?![^ \n])([^\n]*)")
_MAP_OPTION = re.compile(r"-(?:([ost]|mm)((?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})|([a-z]+)\s+(\S+))\s+")


@dataclass
class _Material:
    folder: Path
    colour: Array | None = None
    texture: str = ""
    opacities: dict[str, float] = field(default_factory=dict)
    """As `d` and as `Tr` give it."""
    options: dict[str, list[str]] = field(default_factory=dict)


def read_obj(file: SceneFile) -> Contents:
    text = _tidied(file.path)
    materials, uses = _statements(file, text)
    lines = _Lines(text)
    face_text, face_starts = lines.of(b"f")
    check_triangle_count(len(face_starts), file.path)
    vertex_text, vertex_starts = lines.of(b"v")
    uv_text, uv_starts = lines.of(b"vt")
    del text, lines
    if not len(face_starts):
        if len(vertex_starts):
            file.note(LINES_OR_POINTS)
        return Contents([], None, None)

    references, counts = _corners(np.frombuffer(face_text, np.uint8), len(face_starts))
    check_triangle_count(int(triangle_counts(counts).sum()), file.path)
    indices = _from_zero(references[:, 0], counts, face_starts, vertex_starts)
    uv_indices = _from_zero(references[:, 1], counts, face_starts, uv_starts)
    points, tints = _vertices(vertex_text, len(vertex_starts))
    check_indices(indices, len(points))
    uv = _columns(*number_lines(uv_text if any(material.texture for material in materials.values()) else b""), 0, 2)
    del face_text, vertex_text, uv_text, references

    numbers = {name: number for number, name in enumerate(dict.fromkeys(uses.values()))}
    owners = np.array([numbers[name] for name in uses.values()])[np.searchsorted(list(uses), face_starts) - 1]
    names = list(numbers)
    first_corners = counts.cumsum() - counts
    parts = []
    groups = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
    # The last material comes first, for the reason that `cut_in_hashed_order` gives.
    for faces in sorted(filter(len, groups), key=lambda faces: -faces[0]):
        sizes = counts[faces]
        own = first_corners[faces].repeat(sizes) + places_within(sizes)
        corners = own[cut_in_hashed_order(points, indices[own], sizes, by_size=bool((sizes == 4).all()))]
        material = materials.get(names[owners[faces[0]]])
        part = Part(points[indices[corners]], GREY if tints is None else tints[indices[corners]])
        if material and material.colour is not None and tints is None:
            part = part._replace(colours=material.colour)
        if material and material.texture:
            has_uv = len(uv) and uv_indices[own].max(initial=-1) >= 0
            part = _textured(file, part, material, uv.take(uv_indices[corners], 0, mode="clip") if has_uv else None)
        opacities = material.opacities if material else {}
        # Exporters that have the two the wrong way round write 0 for every solid material.
        parts.append(part._replace(opacity=opacities.get("d", opacities.get("tr")) or 1.0))
    return Contents(parts, None, None)


def _tidied(path: Path) -> bytes:
    """Return a file as UTF-8: one statement per line, spaces between words, no indents, and a newline at both ends."""
    text = path.read_bytes()
    if not text.isascii():
        text = decode_text(text).removeprefix("\ufeff").encode()
    text = b"\n%b\n" % text.replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\r\t\0", b"\n  "))
    text = text.replace(b"\\\n", b" ")
    return re.sub(rb"\n +", b"\n", text) if b"\n " in text else text


class _Lines:
    def __init__(self, text: bytes) -> None:
        self._bytes = np.frombuffer(text, np.uint8)
        self._edges = np.flatnonzero(self._bytes == NEWLINE) + 1

    def of(self, keyword: bytes) -> tuple[bytes, Array]:
        """The lines that begin with a keyword, without it and without comments, and where each one begins."""
        starts, chosen = self._edges[:-1], np.ones(len(self._edges) - 1, bool)
        for place, letter in enumerate(keyword + b" "):
            chosen &= self._bytes.take(starts + place, mode="clip") == letter
        kept = chosen.repeat(np.diff(self._edges))
        for place in range(len(keyword)):
            kept[starts[chosen] - 1 + place] = False
        text = self._bytes[1:][kept].tobytes()
        return re.sub(rb"#[^\n]*", b"", text) if b"#" in text else text, starts[chosen]


def _statements(file: SceneFile, text: bytes) -> tuple[dict[str, _Material], dict[int, str]]:
    """The materials by name, and the name that is in use from each place in the text."""
    libraries: dict[str, None] = {}
    uses = {-1: ""}
    for found in _STATEMENT.finditer(text):
        rest = found[2].decode().strip()
        match found[1]:
            case b"usemtl":
                uses[found.start()] = " ".join(rest.split())
            case b"mtllib":
                libraries |= dict.fromkeys(re.split(r"(?i)(?<=\.mtl)\s+", rest))  # A name may have spaces in it.
            case b"surf":
                raise file.refusal("free-form surfaces (surf)", "export it as a polygon mesh")
            case b"call":
                raise file.refusal("another OBJ file (call)", "export it as one file")
            case _:
                file.note(LINES_OR_POINTS)
    return {name: material for library in libraries for name, material in _library(file, library).items()}, uses


def _library(file: SceneFile, name: str) -> dict[str, _Material]:
    if (path := file.find(name)) is None:
        file.note(f"lacks its material library {name}")
        return {}
    materials, material = {}, _Material(path.parent)
    for line in _tidied(path).decode().splitlines():
        keyword, _, rest = line.partition(" ")
        match keyword.lower():
            case "newmtl":
                material = materials[" ".join(rest.split())] = _Material(path.parent)
            case "kd":
                with suppress(ValueError):  # It may be a spectral curve.
                    material.colour = colour_bytes(np.resize(np.array(rest.split()[:3], float), 3))
            case "d" | "tr" as name:
                with suppress(ValueError, IndexError):
                    value = float(rest.split()[-1])
                    material.opacities[name] = value if name == "d" else 1 - value
            case "map_kd":
                material.texture = rest.strip()
                while option := _MAP_OPTION.match(material.texture):
                    material.options[option[1] or option[3]] = (option[2] or option[4]).split()
                    material.texture = material.texture[option.end() :]
    return materials


def _textured(file: SceneFile, part: Part, material: _Material, uv: Floats | None) -> Part:
    # Exporters name a texture from the folder of the model, or from that of its library.
    folder = None if file.find(material.texture) else material.folder
    if not (picture := file.texture(material.texture, folder)):
        return part
    if uv is None:
        file.note(NO_UV)
        return part
    options = material.options
    scale, offset = [*options.get("s", []), "1", "1"][:2], [*options.get("o", []), "0", "0"][:2]
    uv = transform_uv(uv, np.array(scale, float), 0, np.array(offset, float))
    wrap: Wrap = "clamp" if options.get("clamp") == ["on"] else "repeat"
    colour = WHITE if material.colour is None else material.colour
    return Part(part.triangles, colour, *as_repeating(uv, picture, (wrap, wrap)))


def _vertices(text: bytes, count: int) -> tuple[Floats, Array | None]:
    """Points (V, 3), and their colours if they all have one."""
    values, counts = number_lines(text)
    if len(counts) < count or counts.min(initial=3) < 3:
        raise ValueError("a vertex has fewer than three coordinates")
    points = _columns(values, counts, 0, 3)
    if not len(counts) or counts.min() < 6:
        return points, None
    colours = _columns(values, counts, 3, 6)
    return points, colour_bytes(colours / 255 if colours.max() > 2 else colours)


def _columns(values: Floats, counts: Array, first: int, end: int) -> Floats:
    """Some of the numbers of each line, with 0 where a line is too short."""
    wanted = np.arange(first, end)
    found = values.take((counts.cumsum() - counts)[:, None] + wanted, mode="clip")
    return np.where(wanted < counts[:, None], found, 0)


def _from_zero(references: Array, counts: Array, face_starts: Array, item_starts: Array) -> Array:
    """Convert OBJ references, which count from 1, to indices from 0. Negative ones count back from their face."""
    if references.min(initial=0) >= 0:
        return references - 1
    before = np.searchsorted(item_starts, face_starts).repeat(counts)
    return np.where(references < 0, references + before, references - 1)


@kernel
def _corners(text: Array, line_count: int) -> tuple[Array, Array]:
    """Parse face lines. Returns the v and vt (C, 2) of each `v/vt/vn`, with 0 for none, and the corners per line."""
    words = 0
    for at in range(1, len(text)):
        words += text[at] > SPACE and text[at - 1] <= SPACE
    references, counts = np.zeros((words, 2), np.int64), np.zeros(line_count, np.int64)
    line = 0
    word = -1
    slashes = 0
    sign = 1
    for at in range(1, len(text)):
        byte = text[at]
        if byte <= SPACE:
            line += byte == NEWLINE
            continue
        if text[at - 1] <= SPACE:
            word += 1
            slashes, sign = 0, 1
            counts[line] += 1
        if byte == _SLASH:
            slashes, sign = slashes + 1, 1
        elif slashes > 1 or byte == _PLUS:
            continue
        elif byte == _MINUS:
            sign = -1
        elif _ZERO <= byte <= _NINE:
            references[word, slashes] = 10 * references[word, slashes] + sign * (byte - _ZERO)
        else:
            raise ValueError("a face has text where numbers should be")
    return references, counts
