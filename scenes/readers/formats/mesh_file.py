"""Mesh files: the reader for each format, and the checks that they share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from trimesh.transformations import translation_matrix

from navol.arrays import Floats
from navol.errors import NavolError, require
from navol.scenes.readers.formats.collada_file import read_collada
from navol.scenes.readers.formats.contents import GLASS_OPACITY, Contents, Part
from navol.scenes.readers.formats.gltf_file import GltfReader, Placement, read_gltf
from navol.scenes.readers.formats.obj_file import read_obj
from navol.scenes.readers.formats.ply_file import read_ply
from navol.scenes.readers.formats.scene_file import SceneFile
from navol.scenes.readers.formats.stl_file import binary_facets, read_stl
from navol.scenes.readers.source import Layer
from navol.scenes.scene import check_triangle_count

MAX_TEXT_BYTES = 600 << 20
_LAYER_SPACING = 10.0
_READERS = {
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".dae": read_collada,
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
}


def read_mesh_file(path: Path, used: list[Path]) -> Contents:
    """Read a mesh file of any supported format. Every other file that is looked for is appended to `used`."""
    with _opened(path, used) as file:
        contents = _READERS[path.suffix.lower()](file)
    if any(part.opacity < GLASS_OPACITY for part in contents.parts):
        file.note(
            "has transparent materials, which are glass: they stop the robot, and depth and lidar do not show them"
        )
    return replace(contents, parts=file.with_triangles(contents.parts), notes=file.notes)


def read_layer(path: Path, layer: Layer, used: list[Path]) -> Contents:
    """Read one building from a file that stacks several above each other, and move it down to height 0."""
    used.append(layer.twin)
    lift, parts = _LAYER_SPACING * layer.index, []
    placements, notes = _stack(path, path.stat().st_mtime_ns)
    for mesh, matrix, instances in placements:
        for copy in [matrix] if instances is None else matrix @ instances:
            heights = (mesh.points @ copy[2, :3] + copy[2, 3] - lift)[mesh.faces[:, 0]]
            if len(faces := mesh.faces[(heights >= -1) & (heights < _LAYER_SPACING - 1)]):
                parts.append(mesh._replace(faces=faces).placed(translation_matrix([0, 0, -lift]) @ copy))
    check_triangle_count(sum(len(part.triangles) for part in parts), layer.twin)
    alone = read_mesh_file(layer.twin, used).parts if layer.twin.exists() else parts
    require(
        parts and np.allclose(_bounds(parts), _bounds(alone), atol=0.05),
        f"{path} does not hold {layer.twin.stem} at a height of {lift:.0f} m, so it was merged from another "
        f"selected.json: merge it again, or name {layer.twin.parent} to go without colours",
    )
    return Contents(parts, "z", 1.0, notes)


def forget_stack() -> None:
    """Free the file that `read_layer` keeps open for the next of its layers."""
    _stack.cache_clear()


@lru_cache(1)
def _stack(path: Path, modified: int) -> tuple[list[Placement], tuple[str, ...]]:
    """Read a file of stacked buildings. `modified` is only part of the cache key, so a changed file is read again."""
    with _opened(path, []) as file:
        return list(GltfReader(file).placements()), file.notes


def _bounds(parts: list[Part]) -> Floats:
    ends = np.array([(part.triangles.min((0, 1)), part.triangles.max((0, 1))) for part in parts])
    return np.array([ends[:, 0].min(0), ends[:, 1].max(0)])


@contextmanager
def _opened(path: Path, used: list[Path]) -> Iterator[SceneFile]:
    """Refuses a file that is too large, and turns a reader's failure into a message."""
    try:
        _check_size(path)
        with np.errstate(all="ignore"):  # Vertices that are not finite are refused later, by name.
            yield SceneFile(path, used)
    except NavolError:
        raise
    except OSError as error:
        raise NavolError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except Exception as error:  # A damaged file makes a reader fail with errors of every kind.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise NavolError(f"cannot read {path} as a {path.suffix} file ({cause}): export it again") from error


def _check_size(path: Path) -> None:
    kind, size = path.suffix.lower(), path.stat().st_size
    with path.open("rb") as file:
        is_pointer = file.read(64).startswith(b"version https://git-lfs")
    require(not is_pointer, f"{path} is a Git LFS pointer: run `git lfs pull`")
    require(
        size <= MAX_TEXT_BYTES or kind == ".glb" or (kind == ".stl" and binary_facets(path) is not None),
        f"{path} is {size >> 20:,} MB, over the limit of {MAX_TEXT_BYTES >> 20} MB for {kind}: convert it to .glb",
    )
