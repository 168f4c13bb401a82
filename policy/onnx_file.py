"""A policy's network as an ONNX graph for one robot."""

import json
import logging
import warnings
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from navol.errors import NavolError, require
from navol.policy.checkpoint import Checkpoint
from navol.policy.model import Model
from navol.settings import plain

_MOST_OPTIMISED = 3000
"""Nodes. Optimising takes time as their square, so a larger graph is left to the runtime."""


class _Graph(nn.Module):
    def __init__(self, model: Model, names: list[str]) -> None:
        super().__init__()
        self.model, self._names = model, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model.graph(dict(zip(self._names, inputs, strict=True))).values())


def to_onnx(policy: Checkpoint, comment: str = "") -> bytes:
    """`Model.graph`, with the checkpoint's description as JSON under the metadata key `navol`."""
    require(find_spec("onnxscript"), "writing ONNX needs navol's extra `onnx`: pip install 'navol[onnx]'")
    model = policy.model().requires_grad_(False)
    inputs = {name: tensor.clone() for name, tensor in model.graph_inputs(model.example()).items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about torch's own insides.
            program = torch.onnx.export(
                _Graph(model, list(inputs)).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=list(model.graph(inputs)),
                dynamo=True,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise NavolError(f"torch cannot export the model {model.name}: {error.__cause__ or error}") from error
    assert program is not None
    if len(program.model.graph) <= _MOST_OPTIMISED:
        program.optimize()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    program.model.metadata_props["navol"] = json.dumps(plain(policy.description))
    program.model.doc_string = comment
    return program.model_proto.SerializeToString()
