"""Driving with a checkpoint's ONNX graph, on one CPU core and without torch."""

import os

import numpy as np

from navol.arrays import Bools, Floats, Rows
from navol.errors import NavolError, require
from navol.policy.checkpoint import Checkpoint
from navol.policy.engine import EngineState

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime reports to its makers, from its import on.

import onnxruntime

WEIGHT_PREFIX, NEXT_PREFIX = "model.", "next_"
"""The graph's inputs `model.NAME` are weights. Its output `next_NAME` is the input `NAME` of the next step."""


class OnnxEngine:
    def __init__(self, policy: Checkpoint) -> None:
        self.model = policy.description.preprocessing()
        self._graph = Graph(policy.graph)
        self._perception = Graph(policy.perception_graph) if self.model.perceives else None
        self._take(policy.weights)

    def load(self, policy: Checkpoint) -> None:
        """Take another version's weights. If they do not fit, nothing changes."""
        policy.check_fits(self._weights)
        self._take(policy.weights)

    def new_state(self, count: int, seed: int) -> EngineState:
        names = [name.removeprefix(NEXT_PREFIX) for name in self._graph.outputs if name.startswith(NEXT_PREFIX)]
        zeros = {name: np.zeros((count, *self._graph.shapes[name][1:]), np.float32) for name in names}
        return EngineState(np.random.default_rng(seed), zeros)

    def propose(self, inputs: Rows, state: EngineState, wanted: Bools) -> tuple[Floats, Floats]:
        draw = getattr(state.generator, self.model.noise_distribution)
        outputs = state.last_step = self._graph.run(
            inputs | state.recurrent | {"noise": draw(size=(len(wanted), *self._graph.shapes["noise"][1:]))}
        )
        state.recurrent = {name: outputs[NEXT_PREFIX + name] for name in state.recurrent}
        return outputs["candidates"], outputs["scores"]

    def perceive(self, inputs: Rows) -> Rows:
        assert self._perception
        return self._perception.run(inputs)

    def estimate_remaining(self, state: EngineState) -> Floats | None:
        return state.last_step.get("remaining")

    def _take(self, weights: Rows) -> None:
        for graph in filter(None, (self._graph, self._perception)):
            graph.take(weights | self.model.robot_constants(), self.model.name)
        self._weights = weights


class Graph:
    """An ONNX graph whose weights are inputs."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised as well.
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise NavolError(f"onnxruntime cannot load the policy's graph; try a newer one: {error}") from error
        self.shapes = {given.name: given.shape for given in self._session.get_inputs()}
        self.outputs = [output.name for output in self._session.get_outputs()]
        self._binding = self._session.io_binding()
        self._inputs: Rows = {}

    def take(self, weights: Rows, model: str) -> None:
        arrays = {WEIGHT_PREFIX + name: array for name, array in weights.items()}
        names = [name for name in self.shapes if name.startswith(WEIGHT_PREFIX)]
        wrong = [name for name in names if name not in arrays or list(arrays[name].shape) != self.shapes[name]]
        require(not wrong, f"the weights do not fit the model {model} on this robot: {', '.join(wrong)}")
        self._bound = {name: np.ascontiguousarray(arrays[name]) for name in names}
        for name, array in self._bound.items():
            self._binding.bind_cpu_input(name, array)

    def run(self, inputs: Rows) -> Rows:
        """All its outputs for all its inputs but the weights."""
        try:
            name, first = next(iter(inputs.items()))
            if len(first) != len(self._inputs.get(name, ())):
                self._bind(inputs)
            for name, array in inputs.items():
                self._inputs[name][:] = array
            self._session.run_with_iobinding(self._binding)
            return dict(zip(self.outputs, self._binding.copy_outputs_to_cpu(), strict=True))
        except Exception as error:
            raise NavolError(f"the policy's graph does not run with this navol: {error}") from error

    def _bind(self, example: Rows) -> None:
        """Make the buffers that onnxruntime reads and writes in place, for a batch of that size."""
        self._inputs = {
            n: np.zeros(a.shape, np.float32 if a.dtype.kind == "f" else a.dtype) for n, a in example.items()
        }
        for name, array in self._inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name in self.outputs:
            self._binding.bind_output(name)
