"""A policy at rest: its weights, and a description of what they are."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from navol.arrays import Rows
from navol.errors import NavolError, require
from navol.policy.checkpoint_file import read_tensors, tensor_bytes
from navol.policy.compact import Compact
from navol.policy.model import Model
from navol.policy.versions import stored_versions
from navol.robot.settings import Robot
from navol.settings import parse, plain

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

    def build(self, seed: int = 0) -> Model:
        """The model, with random weights."""
        kind = MODELS[self.model]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return kind(parse(kind.Settings, self.settings, f"the settings of {self.model}"), self.robot)


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: Rows

    @staticmethod
    def untrained(description: Description, seed: int) -> "Checkpoint":
        model = description.build(seed)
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
