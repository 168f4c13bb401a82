"""Loading a checkpoint into an engine. Each engine's library is imported only if it is used."""

from typing import Protocol

from navol.errors import require
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import has_torch, require_torch
from navol.policy.engine import Engine, EngineName


class CheckpointEngine(Engine, Protocol):
    def load(self, policy: Checkpoint) -> None:
        """Take another version's weights. If they do not fit, it raises `NavolError` and nothing changes."""


def load_engine(policy: Checkpoint, engine: EngineName | None = None, device: str = "cpu") -> CheckpointEngine:
    """By default onnxruntime, if the checkpoint has a graph and the device is the CPU, and otherwise torch."""
    require(engine in (None, "torch", "onnx"), f"the engine must be 'torch' or 'onnx', not {engine!r}")
    description = policy.description
    if engine == "onnx" or (engine is None and device == "cpu" and (policy.graph or not has_torch())):
        require(device == "cpu", f"the onnx engine runs on the CPU, not on {device}")
        require(description.runs_without_torch, f"the model {description.model} runs only in the torch engine")
        require(
            policy.graph,
            "this checkpoint has no ONNX graph: where all of navol is installed, add one with "
            "`navol export POLICY --out NEW.safetensors`",
        )
        from navol.policy.onnx_engine import OnnxEngine

        return OnnxEngine(policy)
    require_torch("the torch engine")
    from navol.policy.torch_engine import TorchEngine

    return TorchEngine(policy, device)
