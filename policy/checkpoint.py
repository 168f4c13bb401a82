"""A policy at rest: its weights, and a description of what they are."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from navol.arrays import Rows
from navol.errors import require
from navol.plugins import check_name, is_plugin, resolve
from navol.policy.checkpoint_file import is_torch_file, read_header, read_tensors, tensor_bytes
from navol.policy.model import Model
from navol.policy.navdp import published
from navol.policy.versions import stored_versions
from navol.robot.settings import Robot
from navol.settings import parse, plain

MODELS = {
    "compact": "navol.policy.compact:Compact",
    "navdp": "navol.policy.navdp.model:Navdp",
    "naver": "navol.policy.naver:Naver",
}
"""Each is imported at its first use, so that nobody waits for the libraries of another."""
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Description:
    model: str
    settings: dict[str, Any]
    robot: Robot
    camera_ranges: dict[str, list[float]] = field(default_factory=dict)
    """The lowest and highest camera `height` (m) and `pitch` (degrees) of its training."""
    version: int = 0
    """Its number in the run that made it."""
    trained_robot: Robot | None = None
    """The robot of its training, if it has been given another since."""

    def __post_init__(self) -> None:
        check_name(self.model, "model", MODELS)

    @staticmethod
    def read(header: dict[str, Any], source: Path, model: str | None) -> "Description":
        """From what a file says. The weights go to the `model` that the user names, and never to code that it names."""
        stored = parse(Description, header, source)
        require(
            model or not is_plugin(stored.model),
            f"{source} is a policy of the model {stored.model}, and a file may not choose what is imported: "
            f"if you trust that code, name it with --model {stored.model} (in Python, model=)",
        )
        require(
            model in (None, stored.model) or is_plugin(model) or is_plugin(stored.model),
            f"{source} is a {stored.model} model, not {model}",
        )
        return replace(stored, model=model or stored.model)

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Description":
        """That of `Checkpoint.load`, without the wait for its weights."""
        path = _file(path)
        header = published.read(path)[0] if is_torch_file(path) else read_header(path, "policy")
        return Description.read(header, path, model)

    @property
    def frozen(self) -> tuple[str, ...]:
        """How the names begin of the weights that training leaves alone."""
        return self._kind.frozen(self._parsed_settings)

    @property
    def training_defaults(self) -> dict[str, Any]:
        return self._kind.training_defaults(self._parsed_settings)

    def build(self, seed: int = 0) -> Model:
        """The model, with random weights."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = self._kind(self._parsed_settings, self.robot)
        frozen = self.frozen
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(not name.startswith(frozen))
        return model

    @property
    def _kind(self) -> type[Model]:
        return resolve(self.model, "model", MODELS, "propose", "new_memory", "Settings")

    @property
    def _parsed_settings(self) -> Any:
        return parse(self._kind.Settings, self.settings, f"the settings of {self.model}")


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: Rows

    @staticmethod
    def untrained(description: Description, seed: int) -> "Checkpoint":
        model = description.build(seed)
        model.initialise()
        return Checkpoint(replace(description, settings=plain(model.settings)), model.weights())

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Checkpoint":
        """Read a file of navol, NavDP or NavOL, or the newest version in a run folder. See `Description.read`."""
        path = _file(path)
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

    def to_bytes(self) -> bytes:
        return tensor_bytes("policy", plain(self.description), self.weights)

    def with_description(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(replace(self.description, **changes), self.weights)

    def adapted(self, robot: Robot | None = None, settings: dict[str, Any] | None = None) -> "Checkpoint":
        """For another robot, or with some other settings, which the weights must fit."""
        known, policy = self.description, self
        if robot not in (None, known.robot):
            policy = policy.with_description(robot=robot, trained_robot=known.trained_robot or known.robot)
        if settings:
            policy = policy.with_description(settings=known.settings | settings)
            policy = policy.with_description(settings=plain(policy.model().settings))
        return policy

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


def _file(path: Path) -> Path:
    if not path.is_dir():
        return path
    versions = stored_versions(path)
    require(versions, f"{path} is not a run folder with a checkpoint in it")
    return versions[max(versions)]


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
