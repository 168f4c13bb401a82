"""What a checkpoint's weights are: of which model, with which settings, and for which robot."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from navol.errors import require
from navol.plugins import check_name, is_plugin, resolve
from navol.policy.checkpoint_file import is_torch_file, read_header
from navol.policy.model import Model
from navol.policy.navdp import published
from navol.policy.versions import policy_file
from navol.robot.settings import Robot
from navol.settings import parse, plain

MODELS = {
    "compact": "navol.policy.compact:Compact",
    "navdp": "navol.policy.navdp.model:Navdp",
    "naver": "navol.policy.naver:Naver",
}
"""Each is imported at its first use, so that nobody waits for the libraries of another."""


@dataclass(frozen=True)
class Description:
    model: str
    settings: dict[str, Any]
    robot: Robot
    camera_ranges: dict[str, list[float]] = field(default_factory=dict)
    """The lowest and highest camera `height` (m) and `pitch` (degrees) of its training."""
    version: int = 0
    """Its number in the run that made it."""
    trained_robot: Robot | None = None
    """The robot of its training, if it has been given another since."""

    def __post_init__(self) -> None:
        check_name(self.model, "model", MODELS)

    @staticmethod
    def read(header: dict[str, Any], source: Path, model: str | None) -> "Description":
        """From what a file says. The weights go to the `model` that the user names, and never to code that it names."""
        stored = parse(Description, header, source)
        require(
            model or not is_plugin(stored.model),
            f"{source} is a policy of the model {stored.model}, and a file may not choose what is imported: "
            f"if you trust that code, name it with --model {stored.model} (in Python, model=)",
        )
        require(
            model in (None, stored.model) or is_plugin(model) or is_plugin(stored.model),
            f"{source} is a {stored.model} model, not {model}",
        )
        return replace(stored, model=model or stored.model)

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Description":
        """That of `Checkpoint.load`, without the wait for its weights."""
        path = policy_file(path)
        header = published.read(path)[0] if is_torch_file(path) else read_header(path, "policy")
        return Description.read(header, path, model)

    @property
    def frozen(self) -> tuple[str, ...]:
        """How the names begin of the weights that training leaves alone."""
        return self._kind.frozen(self._parsed_settings)

    @property
    def training_defaults(self) -> dict[str, Any]:
        return self._kind.training_defaults(self._parsed_settings)

    def with_settings(self, changes: dict[str, Any]) -> "Description":
        """Every setting is then spelt out, in its own type."""
        return replace(self, settings=plain(replace(self, settings=self.settings | changes)._parsed_settings))

    def build(self, seed: int = 0) -> Model:
        """The model, with random weights."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = self._kind(self._parsed_settings, self.robot)
        frozen = self.frozen
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(not name.startswith(frozen))
        return model

    @property
    def _kind(self) -> type[Model]:
        return resolve(self.model, "model", MODELS, "propose", "new_memory", "Settings")

    @property
    def _parsed_settings(self) -> Any:
        return parse(self._kind.Settings, self.settings, f"the settings of {self.model}")
