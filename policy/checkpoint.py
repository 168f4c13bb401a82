"""A policy at rest: its weights, a description of what they are, and the graph that runs them without torch."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from navol.arrays import Rows
from navol.errors import require
from navol.policy import noise_schedule
from navol.policy.checkpoint_file import is_torch_file, read_tensors, tensor_bytes
from navol.policy.description import Description, read_published, require_torch
from navol.policy.versions import PRETRAINED, place_in_run, policy_file, verified_digest
from navol.robot.settings import Robot, load_robot
from navol.settings import plain

if TYPE_CHECKING:
    from navol.policy.network import Network

_GRAPHS = "onnx/graph", "onnx/perception"
"""The names under which a file holds the graphs, as tensors of bytes."""
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: Rows
    graph: bytes = field(default=b"", repr=False)
    """The network in ONNX, with the weights as inputs, so that all versions of a run share it. It may be empty."""
    perception_graph: bytes = field(default=b"", repr=False)
    """Likewise its perception network."""

    @staticmethod
    def untrained(description: Description, seed: int) -> "Checkpoint":
        model = description.build(seed)
        model.initialise()
        return Checkpoint(description.with_settings({}), model.weights()).with_noise_schedule()

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Checkpoint":
        """Read a file of navol, NavDP or NavOL, or the newest version in a run folder. See `Description.read`."""
        path = policy_file(path)
        if place_in_run(path):
            verified_digest(path)
        policy = _read_published(path, model) if is_torch_file(path) else _read(path, model).migrated()
        finite = all(np.isfinite(array).all() for array in policy.weights.values())
        require(finite, f"{path} has weights that are not finite")
        if policy.graph:
            return policy
        shipped, known = pretrained(), policy.description
        if known.has_same_network(shipped.description):
            return policy.with_graphs_of(shipped)
        only_depth = known.has_same_network(shipped.description.with_settings({"perception": False}))
        return replace(policy, graph=shipped.graph) if only_depth else policy

    def to_bytes(self, **metadata: str) -> bytes:
        graphs = zip(_GRAPHS, (self.graph, self.perception_graph), strict=True)
        arrays = self.weights | {name: np.frombuffer(graph, np.uint8) for name, graph in graphs if graph}
        return tensor_bytes("policy", plain(self.description), arrays, **metadata)

    def with_graphs_of(self, other: "Checkpoint") -> "Checkpoint":
        return replace(self, graph=other.graph, perception_graph=other.perception_graph)

    def migrated(self) -> "Checkpoint":
        """A copy in the present format: layers have their present names, and the noise schedule is there."""
        weights = self.weights
        for old, new in self.description.renamed_weights.items():
            weights = {name.replace(old, new, 1) if name.startswith(old) else name: a for name, a in weights.items()}
        policy = replace(self, weights=weights)
        has_schedule = any(name.startswith(noise_schedule.PREFIX) for name in weights)
        return policy if has_schedule else policy.with_noise_schedule()

    def with_noise_schedule(self) -> "Checkpoint":
        """A copy with the coefficients of the scheduler that its settings ask for, if its model has one."""
        scheduler = self.description.scheduler
        if scheduler is None:
            return self
        if scheduler == pretrained().description.scheduler:  # Importing diffusers takes seconds, and needs torch.
            schedule = {n: a for n, a in pretrained().weights.items() if n.startswith(noise_schedule.PREFIX)}
        else:
            require_torch("a checkpoint of format 1 with its own denoising_steps")
            schedule = noise_schedule.coefficients(scheduler)
        return replace(self, weights=self.weights | schedule)

    def with_description(self, **changes: Any) -> "Checkpoint":
        return replace(self, description=replace(self.description, **changes))

    def adapted(self, robot: Robot | str | Path | None = None, settings: dict[str, Any] | None = None) -> "Checkpoint":
        """A copy for another robot, or with some settings changed. Loading it shows whether the weights still fit."""
        known, policy = self.description, self
        if robot is not None and (robot := load_robot(robot)) != known.robot:
            policy = policy.with_description(robot=robot, trained_robot=known.trained_robot or known.robot)
        if settings and not (changed := policy.description.with_settings(settings)).has_same_network(known):
            dropped = tuple(set(known.optional_parts.values()) - set(changed.optional_parts.values()))
            policy = Checkpoint(changed, {n: array for n, array in self.weights.items() if not n.startswith(dropped)})
            return policy if changed.scheduler == known.scheduler else policy.with_noise_schedule()
        return policy

    def trained_part(self) -> "Checkpoint":
        """A copy without the frozen weights and the graph, which are the same in every version of a run."""
        frozen = self.description.frozen
        return Checkpoint(self.description, {n: array for n, array in self.weights.items() if not n.startswith(frozen)})

    def updated(self, part: "Checkpoint") -> "Checkpoint":
        """The whole checkpoint of another version of the same run, from that version's `trained_part`."""
        return Checkpoint(part.description, self.weights | part.weights).with_graphs_of(self)

    def model(self) -> "Network":
        """The torch model, on the CPU and in evaluation mode."""
        model = self.description.build()
        self.check_fits(model.state_dict())
        model.load_weights(self.weights)
        return model.eval()

    def check_fits(self, expected: Mapping[str, Any]) -> None:
        """Refuse the weights unless they have exactly the names and shapes of the `expected` arrays or tensors."""
        model = self.description.model
        extra = _compare(self.weights, expected, f"the weights do not fit the model {model}")
        require(not extra, f"the weights do not fit the model {model}, which has no {_some(extra)}")


@cache
def pretrained() -> Checkpoint:
    """The policy in the package. Checkpoints with its settings can borrow its noise schedule and its graph."""
    return _read(PRETRAINED, None)


def _read(path: Path, model: str | None) -> Checkpoint:
    header, weights = read_tensors(path, "policy")
    description, graphs = Description.read(header, path, model), [bytes(weights.pop(name, b"")) for name in _GRAPHS]
    return Checkpoint(description, weights, *(graphs if description.model == header["model"] else ()))


def _read_published(path: Path, model: str | None) -> Checkpoint:
    header, weights = read_published(path)
    policy = Checkpoint(Description.read(header, path, model), weights).with_noise_schedule()
    import torch

    with torch.device("meta"):
        expected = policy.description.build().state_dict()
    extra = _compare(policy.weights, expected, f"the weights in {path} do not fit the model {policy.description.model}")
    if extra:
        logging.getLogger("navol").warning(f"{path} has keys that are not used: {_some(extra)}")
    # Until they are copied, the arrays are read from the file.
    return replace(policy, weights={name: array.copy() for name, array in policy.weights.items() if name not in extra})


def _compare(weights: Rows, expected: Mapping[str, Any], complaint: str) -> list[str]:
    """Refuse weights that are missing or misshapen. Returns the names of those that are not expected."""
    faults = {
        "missing": [name for name in expected if name not in weights],
        "misshapen": [
            f"{name} is {weights[name].shape}, not {tuple(array.shape)}"
            for name, array in expected.items()
            if name in weights and weights[name].shape != tuple(array.shape)
        ],
    }
    found = "; ".join(f"{fault}: {_some(names)}" for fault, names in faults.items() if names)
    require(not found, f"{complaint}; {found}")
    return [name for name in weights if name not in expected]


def _some(names: Collection[str]) -> str:
    shown, more = ", ".join(list(names)[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
