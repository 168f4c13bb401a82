"""A scene file, and what is known about it before it is opened."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from navol.errors import require

Up = Literal["x", "y", "z", "-x", "-y", "-z"]

MESH_SUFFIXES = (".glb", ".gltf", ".dae", ".obj", ".ply", ".stl")
USD_SUFFIXES = (".usd", ".usdc", ".usda", ".usdz")
UNITS = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254, "feet": 0.3048}


@dataclass(frozen=True)
class Reading:
    """What to take as given about scene files, in place of what they and their geometry say."""

    up: Up | None = None
    """The mesh files' up axis. Write a negative one as --up=-y."""
    scale: float | None = None
    """Metres in the mesh files' unit."""
    floor: float | None = None
    """Use only the storey whose floor is at this height, in metres."""
    outdoors: bool = False
    """Draw starts and goals outside the building too."""
    keep_out: Path | None = None
    """The YAML file of a Nav2 keep-out mask. By default NAME_keepout.yaml or keepout_mask.yaml beside a scene."""
    skip_missing: bool = False
    """Read a USD stage without the layers that are missing or remote."""

    def __post_init__(self) -> None:
        require(self.scale is None or 0 < self.scale < 1e6, f"scale must be above 0, not {self.scale}")
        require(self.floor is None or math.isfinite(self.floor), f"floor must be a height, not {self.floor}")
        if self.keep_out:  # It must hold wherever a run is resumed from, and in the actors.
            object.__setattr__(self, "keep_out", self.keep_out.expanduser().absolute())


@dataclass(frozen=True)
class Layer:
    """One of several buildings that a file stacks above each other."""

    index: int
    """Counted from the bottom."""
    twin: Path
    """A file of the same building alone, without its colours."""


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    reading: Reading = Reading()
    units: tuple[str, ...] = tuple(UNITS)
    """Those that the file may be in, if it is not in the one that it declares."""
    layer: Layer | None = None
