"""A policy as ONNX: the graph that its checkpoints carry for robots without torch, and the file of `navol export`."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from navol.arrays import Rows
from navol.errors import NavolError, require
from navol.mapping.learned_perception import example_inputs
from navol.policy import noise_schedule
from navol.policy.checkpoint import Checkpoint, pretrained
from navol.policy.onnx_engine import Graph
from navol.policy.onnx_file import NetworkStep, PerceptionStep, Step, weightless_graph, whole_graph
from navol.policy.preprocessing import Preprocessing
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import example_readings
from navol.runtime.selector import score_candidates
from navol.settings import plain

_EXAMPLE_ROBOTS = 3
"""torch would take a batch of one to be a constant."""


def with_graph(policy: Checkpoint) -> Checkpoint:
    """The policy with graphs that have been checked against its torch networks, if its model can have any.

    Exporting takes seconds, so the policy's own graph and that of `pretrained` are tried first.
    """
    if not policy.description.runs_without_torch:
        return policy
    # Other weights, so that none can pass for a constant, and none hides a difference by being zero.
    rng = np.random.default_rng(0)
    weights = {
        name: array + rng.normal(0, 0.02, array.shape).astype(array.dtype)
        for name, array in policy.weights.items()
        if not name.startswith(noise_schedule.PREFIX)
    }
    probe = replace(policy, weights=policy.weights | weights)

    def checked(step_of: Callable[[Checkpoint], Step], *known: bytes) -> bytes:
        step = step_of(probe)
        for graph in filter(None, dict.fromkeys(known)):
            if _agrees(graph, probe, step):
                return graph
        graph = weightless_graph(step_of(policy))
        require(_agrees(graph, probe, step), "the ONNX graph that torch exports differs from the network")
        return graph

    shipped, perception = pretrained(), b""
    if "perception" in policy.description.optional_parts:
        perception = checked(_perception_step, policy.perception_graph, shipped.perception_graph)
    return replace(policy, graph=checked(_example_step, policy.graph, shipped.graph), perception_graph=perception)


def to_onnx(policy: Checkpoint, comment: str = "") -> bytes:
    """An ONNX file for one robot, with the checkpoint's description as JSON under the metadata key `navol`."""
    model = policy.model()
    step = NetworkStep(model, _example_rows(model, 1), partial(score_candidates, model))
    return whole_graph(step, {"navol": json.dumps(plain(policy.description))}, comment)


def _example_step(policy: Checkpoint) -> NetworkStep:
    model = policy.model()
    return NetworkStep(model, _example_rows(model, _EXAMPLE_ROBOTS))


def _perception_step(policy: Checkpoint) -> Step:
    return PerceptionStep(policy.model(), example_inputs(_EXAMPLE_ROBOTS))


def _example_rows(model: Preprocessing, count: int) -> Rows:
    observation = Pipeline.for_model(model, count).observe(example_readings(model.robot, model.sensors, count))
    return model.new_memory(count).update(observation.of(model.sensors))


def _agrees(graph: bytes, policy: Checkpoint, step: Step) -> bool:
    with suppress(NavolError):
        loaded = Graph(graph)
        loaded.take(policy.weights | step.model.robot_constants(), step.model.name)
        found = loaded.run({name: tensor.numpy() for name, tensor in step.inputs.items()})
        return all(
            name in found and found[name].shape == tensor.shape and np.allclose(found[name], tensor, 1e-3, 1e-3)
            for name, tensor in step.outputs(step.inputs).items()
        )
    return False
