"""The options with which commands open a policy. torch is imported late, since handing out files does without it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from navol.errors import require
from navol.policy.versions import policy_path
from navol.services.options import Device
from navol.settings import assignments

if TYPE_CHECKING:
    from navol.policy.checkpoint import Checkpoint


@dataclass(frozen=True)
class PolicyOptions:
    robot: str | None = None
    """A preset or a YAML file. By default the policy's own."""
    model: str | None = None
    """The package.module:Class that takes the weights. A model of your own is imported only if you name it."""
    set: tuple[str, ...] = ()
    """Settings of the model to change, such as denoising_steps=3."""

    def open(self, name: str | Path) -> "Checkpoint":
        from navol.policy.checkpoint import Checkpoint

        changes = assignments(self.set, "--set")
        return Checkpoint.load(policy_path(name), self.model).adapted(self.robot, changes)


def uses_gpu(device: Device) -> bool:
    import torch

    gpu = device != "cpu" and torch.cuda.is_available()
    require(gpu or device != "cuda", "--device cuda was given, and there is no GPU: `navol doctor` says why")
    return gpu
