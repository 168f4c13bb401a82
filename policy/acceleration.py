"""Faster inference: weights as the device likes them and, on a GPU, one launch for a whole graph of small kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Result = TypeVar("Result", Tensor, tuple[Tensor, Tensor])

_WARM_UP_CALLS = 3
"""Libraries choose their kernels and make their workspaces in the first calls, which a capture does not allow."""


@cache
def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


class CpuPrecision:
    """Whether a network works in bfloat16 on a CPU, which doubles the speed of one that has it."""

    half = False

    def allow_half(self, allowed: bool) -> None:
        self.half = allowed and cpu_has_bfloat16()

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast("cpu", torch.bfloat16) if self.half else nullcontext()


def pack_matrices(module: nn.Module) -> None:
    """Store them on a GPU in half precision, which autocast would otherwise convert them to at every use.

    On a CPU they are stored by columns, in which order products take about a twentieth less time.
    """
    for part in module.modules():
        if isinstance(part, nn.Linear | nn.Conv2d | nn.MultiheadAttention):
            for weight in part.parameters(recurse=False):
                if weight.is_cuda:
                    weight.data = weight.data.half()
                elif weight.ndim == 2:
                    weight.data = weight.data.T.contiguous().T


class Accelerator:
    """Runs one function of tensors for inference: on CUDA as a captured graph in half precision, elsewhere as it is.

    The function may neither read a tensor's value nor copy one from the host, and what it does may depend on nothing
    but its inputs' shapes. It sees weights that are changed in place. Other shapes cause a new capture.
    """

    def __init__(self) -> None:
        self._layout: list[tuple[Any, ...]] | None = None

    @torch.no_grad()
    def run(self, function: Callable[..., Result], *inputs: Tensor) -> Result:
        """The function is not kept, as a model that held its own method would be freed late."""
        if not inputs[0].is_cuda:
            return function(*inputs)
        with torch.cuda.device(inputs[0].device):
            layout = [(tensor.shape, tensor.dtype, tensor.device) for tensor in inputs]
            if layout != self._layout:
                self._capture(function, inputs)
                self._layout = layout
            for slot, tensor in zip(self._inputs, inputs, strict=True):
                slot.copy_(tensor)
            self._graph.replay()
            return _copied(self._outputs)  # The next replay overwrites them.

    def _capture(self, function: Callable[..., Any], inputs: tuple[Tensor, ...]) -> None:
        self._layout = None
        self._inputs = [tensor.clone(memory_format=torch.contiguous_format) for tensor in inputs]
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        # A weight that autocast had cached during the warm-up would be freed while the graph still read it.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_CALLS):
                    function(*self._inputs)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs: Any = function(*self._inputs)


def _copied(outputs: Any) -> Any:
    return outputs.clone() if isinstance(outputs, Tensor) else tuple(map(_copied, outputs))
