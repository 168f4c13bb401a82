"""The devices that learn together."""

from contextlib import AbstractContextManager
from datetime import timedelta

import torch
import torch.distributed as distributed
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Group:
    """One rank's place in a data-parallel group. With a size of 1 there is no communication at all."""

    def __init__(
        self,
        rank: int = 0,
        size: int = 1,
        store: distributed.Store | None = None,
        gpu: bool = False,
        timeout: float = 300,
    ) -> None:
        self.rank, self.size = rank, size
        self.device = torch.device("cuda", 0) if gpu else torch.device("cpu")  # A rank is shown only its own GPU.
        if size > 1:
            backend = "nccl" if gpu else "gloo"
            distributed.init_process_group(
                backend, store=store, rank=rank, world_size=size, timeout=timedelta(seconds=timeout)
            )

    def replicate(self, model: nn.Module) -> nn.Module:
        """The module whose backward pass averages gradients over the group."""
        return DistributedDataParallel(model) if self.size > 1 else model

    def precision(self, mixed: bool) -> AbstractContextManager[object]:
        """Mixed precision is for GPUs that have bfloat16, which needs no loss scaling."""
        mixed = mixed and self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=mixed)

    def agree(self, *claims: bool) -> list[bool]:
        """For each claim, whether every rank makes it."""
        if self.size == 1:
            return list(claims)
        votes = torch.tensor(claims, dtype=torch.int32, device=self.device)
        distributed.all_reduce(votes, distributed.ReduceOp.MIN)
        return votes.bool().tolist()
