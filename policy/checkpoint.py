"""Policy files: safetensors weights, with a header that says what they are."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from navol.arrays import Rows
from navol.errors import NavolError, require
from navol.policy.compact import Compact
from navol.policy.model import Model
from navol.robot.settings import Robot
from navol.settings import parse, plain

FORMAT = 1
MODELS: dict[str, type[Model]] = {Compact.name: Compact}


@dataclass(frozen=True)
class Description:
    model: str
    settings: dict[str, Any]
    robot: Robot
    camera_ranges: dict[str, list[float]] = field(default_factory=dict)
    """The lowest and highest camera `height` (m) and `pitch` (degrees) of its training."""
    version: int = 0
    """Its number in the run that made it."""

    def __post_init__(self) -> None:
        require(self.model in MODELS, f"there is no model {self.model!r}; choose from {', '.join(MODELS)}")

    def build(self) -> Model:
        """The model, with random weights."""
        kind = MODELS[self.model]
        return kind(parse(kind.Settings, self.settings, f"the settings of {self.model}"), self.robot)


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: Rows

    @staticmethod
    def untrained(description: Description, seed: int) -> "Checkpoint":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model = description.build()
        return Checkpoint(replace(description, settings=plain(model.settings)), model.weights())

    @staticmethod
    def load(path: Path) -> "Checkpoint":
        """Read a file, or the newest version in a run folder."""
        if path.is_dir():
            versions = stored_versions(path)
            require(versions, f"{path} is not a run folder with a checkpoint in it")
            path = versions[max(versions)]
        header, weights = read_tensors(path, "policy")
        require(all(np.isfinite(array).all() for array in weights.values()), f"{path} has weights that are not finite")
        return Checkpoint(parse(Description, header, path), weights)

    def to_bytes(self) -> bytes:
        return tensor_bytes("policy", plain(self.description), self.weights)

    def with_description(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(replace(self.description, **changes), self.weights)

    def model(self) -> Model:
        model = self.description.build()
        try:
            model.load_weights(self.weights)
        except RuntimeError as error:
            raise NavolError(f"the weights do not fit the model {model.name}: {error}") from error
        return model.eval()


def version_path(run: Path, version: int) -> Path:
    return run / "checkpoints" / f"v{version:06d}.safetensors"


def stored_versions(run: Path) -> dict[int, Path]:
    """The policy files in a run folder, oldest first."""
    files = (run / "checkpoints").glob("v*.safetensors")
    return dict(sorted((int(file.stem[1:]), file) for file in files if file.stem[1:].isdecimal()))


def tensor_bytes(kind: str, header: dict[str, Any], arrays: Rows) -> bytes:
    return safetensors.numpy.save(arrays, {"navol": json.dumps({"kind": kind, "format": FORMAT, **header})})


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], Rows]:
    """The header and arrays that `tensor_bytes` was given."""
    require(path.exists(), f"there is no {kind} at {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("navol", "{}"))
            require(header.pop("kind", None) == kind, f"{path} is not a navol {kind}")
            version = header.pop("format", None)
            require(version == FORMAT, f"{path} has format {version}, and this navol reads {FORMAT}: upgrade navol")
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise NavolError(f"{path} is not a navol {kind}, or is damaged: {error}") from error
