"""From the paths that a user names to scenes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from navol.errors import require
from navol.scenes.ground import settle
from navol.scenes.mesh_file import read_mesh_file
from navol.scenes.ros_map import read_ros_map
from navol.scenes.scene import Scene

_MESHES = (".glb", ".gltf", ".dae")
_MAPS = (".yaml", ".yml")
_KINDS = ", ".join(_MESHES + _MAPS)


@dataclass(frozen=True)
class Reading:
    """How to read mesh files that are wrong about themselves."""

    up: Literal["x", "y", "z"] | None = None
    """The files' up axis, in place of the one that they declare."""
    scale: float | None = None
    """Metres in the files' unit, in place of what they declare."""

    def __post_init__(self) -> None:
        require(self.scale is None or 0 < self.scale < 1e6, f"scale must be above 0, not {self.scale}")


def find_scenes(paths: Iterable[Path]) -> list[Path]:
    """The scene files that are named, or that lie anywhere under the folders that are named."""
    found = []
    for path in paths:
        require(path.exists(), f"there is no scene at {path}")
        inside = sorted(filter(_is_scene, path.rglob("[!.]*"))) if path.is_dir() else [path]
        require(inside, f"the folder {path} holds no scene ({_KINDS})")
        found += inside
    return list({file.resolve(): file for file in found}.values())


def read_scene(path: Path, reading: Reading = Reading(), floor_z: float | None = None) -> Scene:
    """Read a file. `floor_z` chooses a storey of a mesh by the height of its floor."""
    require(_is_scene(path), f"{path} is not a kind of scene that navol reads ({_KINDS})")
    if path.suffix.lower() in _MAPS:
        return read_ros_map(path)
    return settle(read_mesh_file(path, reading.up, reading.scale), floor_z)


def _is_scene(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _MESHES + _MAPS
