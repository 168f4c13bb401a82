"""STL files, through trimesh."""

import io
from pathlib import Path

import numpy as np
from trimesh.exchange.stl import load_stl_ascii, load_stl_binary
from trimesh.util import decode_text

from navol.scenes.readers.formats.contents import Contents, Part
from navol.scenes.readers.formats.scene_file import SceneFile
from navol.scenes.readers.formats.textures import GREY
from navol.scenes.scene import check_triangle_count

_HEADER, _FACET = 84, 50
"""The size in bytes of the header, and of one triangle, in a binary file."""


def read_stl(file: SceneFile) -> Contents:
    """Read a binary or a text STL file. A text file may hold several solids."""
    if (count := binary_facets(file.path)) is not None:
        check_triangle_count(count, file.path)
        with file.path.open("rb") as stream:
            loaded = load_stl_binary(io.BytesIO(stream.read(_HEADER + _FACET * count)))
    else:
        # trimesh passes over a solid that does not end, and takes a damaged binary file for an empty text.
        text = decode_text(file.path.read_bytes()).lower()
        if text.rfind("endsolid") <= text.rfind("endfacet"):
            raise ValueError("it has neither the length that a binary header gives nor the `endsolid` of a text")
        check_triangle_count(text.count("endfacet"), file.path)
        del text
        with file.path.open("rb") as stream:
            loaded = load_stl_ascii(stream)
    solids = loaded.get("geometry", {"": loaded}).values()
    return Contents(
        [Part(np.asarray(solid["vertices"], float).reshape(-1, 3, 3), GREY) for solid in solids], None, None
    )


def binary_facets(path: Path) -> int | None:
    """The number of triangles, or None if the file is not binary. Some writers add a few bytes at the end."""
    with path.open("rb") as stream:
        count = int.from_bytes(stream.read(_HEADER)[80:], "little")
    return count if 0 <= path.stat().st_size - _HEADER - _FACET * count < _FACET else None
