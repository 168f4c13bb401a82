"""Exporting one step of a network as an ONNX graph."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from navol.arrays import Rows
from navol.errors import NavolError
from navol.policy import noise_schedule
from navol.policy.network import Network, Tensors
from navol.policy.onnx_engine import NEXT_PREFIX, WEIGHT_PREFIX

Rank = Callable[[Tensor, Tensor, Tensors], Tensor]
"""From candidates, the critic's scores and the features to one score (N, K) for each candidate."""

_MOST_OPTIMISED = 3000
"""Nodes. Optimising takes time as their square, so a larger graph is left to the runtime."""


class Step(nn.Module):
    """A part of a model as one pure function."""

    model: Network
    inputs: Tensors
    """An example."""

    def outputs(self, inputs: Tensors) -> Tensors:
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.outputs(dict(zip(self.inputs, inputs, strict=True))).values())


class PerceptionStep(Step):
    def __init__(self, model: Network, rows: Rows) -> None:
        super().__init__()
        self.model, self.inputs = model.requires_grad_(False), model.tensors(rows)
        self.eval()

    def outputs(self, inputs: Tensors) -> Tensors:
        return self.model.perceive(inputs)


class NetworkStep(Step):
    """A decision, from `inputs` that hold the recurrent state and the noise too.

    With `rank`, its scores are final. Without it they are the critic's own, and it also gives `remaining`.
    """

    def __init__(self, model: Network, rows: Rows, rank: Rank | None = None) -> None:
        """`rows` are an example of what the model's memory gives."""
        super().__init__()
        self.model, self._rank = model.requires_grad_(False), rank
        model.prepare_to_drive(collecting=False)
        count = len(next(iter(rows.values())))
        state = model.initial_state(count)
        inputs = model.network_inputs(rows) | state | {"noise": model.noise(count, torch.Generator().manual_seed(0))}
        self.inputs = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in inputs.items()}
        self._state_names = list(state)
        self.eval()

    def outputs(self, inputs: Tensors) -> Tensors:
        features, state = self.model.recurrent_step(inputs, {name: inputs[name] for name in self._state_names})
        candidates, scores = self.model.propose(features, inputs["noise"])
        outputs = {"candidates": candidates, "scores": scores}
        if self._rank:
            outputs["scores"] = self._rank(candidates, scores, features)
        elif (remaining := self.model.estimate_remaining(features)) is not None:
            outputs["remaining"] = remaining
        return outputs | {NEXT_PREFIX + name: tensor for name, tensor in state.items()}


def whole_graph(step: Step, metadata: dict[str, str], comment: str) -> bytes:
    """An ONNX file that holds its weights, for as many robots as the step's example has."""
    program = _export(step, dynamic_shapes=None)
    program.model.metadata_props.update(metadata)
    program.model.doc_string = comment
    return _serialise(program)


def weightless_graph(step: Step) -> bytes:
    """The graph that a checkpoint stores: for any number of robots, with weights and robot constants as inputs."""
    program = _export(step, dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in step.inputs),))
    graph = program.model.graph
    # The noise schedule follows from the settings, so it stays in the graph, which can then be simplified.
    weights = [name for name in step.model.state_dict() if not name.startswith(noise_schedule.PREFIX)]
    for name in [*weights, *step.model.robot_constants()]:
        if (value := graph.initializers.pop(WEIGHT_PREFIX + name, None)) is not None:
            value.const_value = None
            graph.inputs.append(value)
    return _serialise(program)


def _export(step: Step, dynamic_shapes: Any) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about torch's own insides.
            return torch.onnx.export(
                step,
                tuple(step.inputs.values()),
                input_names=list(step.inputs),
                output_names=list(step.outputs(step.inputs)),
                dynamic_shapes=dynamic_shapes,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise NavolError(f"torch cannot export the model {step.model.name}: {error.__cause__ or error}") from error


def _serialise(program: Any) -> bytes:
    if len(program.model.graph) <= _MOST_OPTIMISED:
        program.optimize()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the machine that exported it.
    return program.model_proto.SerializeToString()
