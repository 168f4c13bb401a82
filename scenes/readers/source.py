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
    """Options for reading scene files. They override what the files declare and what their geometry suggests."""

    up: Up | None = None
    """The mesh files' up axis. Write a negative one as --up=-y."""
    scale: float | None = None
    """The length of the mesh files' unit, in metres."""
    floor: float | None = None
    """Use only the storey whose floor is at this height, in metres."""
    outdoors: bool = False
    """Sample starts and goals outside the building too."""
    keep_out: Path | None = None
    """The YAML file of a Nav2 keep-out mask. By default NAME_keepout.yaml or keepout_mask.yaml beside a scene."""
    skip_missing: bool = False
    """Read a USD stage without the layers that are missing or remote."""

    def __post_init__(self) -> None:
        require(self.scale is None or 0 < self.scale < 1e6, f"scale must be above 0, not {self.scale}")
        require(self.floor is None or math.isfinite(self.floor), f"floor must be a height, not {self.floor}")
        if self.keep_out:  # The path must stay valid in the actors, and when a run is resumed from another folder.
            object.__setattr__(self, "keep_out", self.keep_out.expanduser().absolute())


@dataclass(frozen=True)
class Layer:
    """One of several buildings that a file stacks above each other."""

    index: int
    """The building's position in the stack, counted from 0 at the bottom."""
    twin: Path
    """A file of the same building alone, without its colours."""


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    reading: Reading = Reading()
    units: tuple[str, ...] = tuple(UNITS)
    """The units to consider if the unit that the file declares is missing or implausible."""
    layer: Layer | None = None
