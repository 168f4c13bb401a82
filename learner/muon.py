"""Muon (Jordan et al., 2024): momentum, made orthogonal before it is applied to a matrix.

torch's own takes no convolutions, and always works in bfloat16, which is very slow on a CPU that lacks it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from navol.policy.acceleration import cpu_has_bfloat16

_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.02
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 4


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            matrix = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            rate = group["lr"] * max(matrix.shape[0] / matrix.shape[1], 1) ** 0.5
            weight.mul_(1 - group["lr"] * _WEIGHT_DECAY).sub_(orthogonal(matrix).reshape(weight.shape), alpha=rate)


def orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonal(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-12), _NEWTON_SCHULZ
    x = x.bfloat16() if x.is_cuda or cpu_has_bfloat16() else x
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
