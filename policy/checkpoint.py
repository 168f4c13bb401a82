"""A policy at rest: its weights, and a description of what they are."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from navol.arrays import Rows
from navol.errors import require
from navol.policy.checkpoint_file import is_torch_file, read_tensors, tensor_bytes
from navol.policy.description import Description
from navol.policy.model import Model
from navol.policy.navdp import published
from navol.policy.versions import place_in_run, policy_file, verified_digest
from navol.robot.settings import Robot, load_robot
from navol.settings import plain

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: Rows

    @staticmethod
    def untrained(description: Description, seed: int) -> "Checkpoint":
        model = description.build(seed)
        model.initialise()
        return Checkpoint(description.with_settings({}), model.weights())

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Checkpoint":
        """Read a file of navol, NavDP or NavOL, or the newest version in a run folder. See `Description.read`."""
        path = policy_file(path)
        if place_in_run(path):
            verified_digest(path)
        if is_torch_file(path):
            header, weights = published.read(path)
            description = Description.read(header, path, model)
            with torch.device("meta"):
                empty = description.build()
            extra = _check_fit(weights, empty, f"the weights in {path}")
            if extra:
                logging.getLogger("navol").warning(f"{path} has keys that are not used: {_some(extra)}")
            weights = {name: array.copy() for name, array in weights.items() if name not in extra}  # Off the file.
        else:
            header, weights = read_tensors(path, "policy")
            description = Description.read(header, path, model)
        require(all(np.isfinite(array).all() for array in weights.values()), f"{path} has weights that are not finite")
        return Checkpoint(description, weights)

    def to_bytes(self, **metadata: str) -> bytes:
        return tensor_bytes("policy", plain(self.description), self.weights, **metadata)

    def with_description(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(replace(self.description, **changes), self.weights)

    def adapted(self, robot: Robot | str | None = None, settings: dict[str, Any] | None = None) -> "Checkpoint":
        """For another robot (also as a preset or a file), or with other settings. `model` shows if the weights fit."""
        robot = load_robot(robot) if isinstance(robot, str) else robot
        known, policy = self.description, self
        if robot not in (None, known.robot):
            policy = policy.with_description(robot=robot, trained_robot=known.trained_robot or known.robot)
        return Checkpoint(policy.description.with_settings(settings), self.weights) if settings else policy

    def trained_part(self) -> "Checkpoint":
        """All that whoever has another version of the same run lacks."""
        frozen = self.description.frozen
        return Checkpoint(self.description, {n: array for n, array in self.weights.items() if not n.startswith(frozen)})

    def updated(self, part: "Checkpoint") -> "Checkpoint":
        """The whole of the version whose trained part is given."""
        return Checkpoint(part.description, self.weights | part.weights)

    def model(self) -> Model:
        return self.load_into(self.description.build()).eval()

    def load_into(self, model: Model) -> Model:
        """If the weights do not fit, it is left as it was."""
        extra = _check_fit(self.weights, model, "the weights")
        require(not extra, f"the weights do not fit the model {model.name}, which has no {_some(extra)}")
        model.load_weights(self.weights)
        return model


def _check_fit(weights: Rows, model: Model, subject: str) -> list[str]:
    """Refuse weights that are missing or misshapen. Returns the names of those that the model has no use for."""
    shapes = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    faults = {
        "missing": [name for name in shapes if name not in weights],
        "misshapen": [
            f"{name} is {weights[name].shape}, not {shape}"
            for name, shape in shapes.items()
            if name in weights and weights[name].shape != shape
        ],
    }
    found = "; ".join(f"{fault}: {_some(names)}" for fault, names in faults.items() if names)
    require(not found, f"{subject} do not fit the model {model.name}; {found}")
    return [name for name in weights if name not in shapes]


def _some(names: Collection[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(list(names)[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)
