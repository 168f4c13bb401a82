"""What a checkpoint's weights are: of which model, with which settings, and for which robot."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from navol.arrays import Rows
from navol.errors import require
from navol.plugins import check_name, is_plugin, resolve
from navol.policy.checkpoint_file import is_torch_file, read_header
from navol.policy.noise_schedule import Scheduler
from navol.policy.preprocessing import Preprocessing
from navol.policy.versions import policy_file
from navol.robot.settings import Robot
from navol.settings import parse, plain

if TYPE_CHECKING:
    from navol.policy.network import Network

MODELS = {
    "compact": "navol.policy.compact:Compact",
    "navdp": "navol.policy.navdp.model:Navdp",
    "naver": "navol.policy.naver:Naver",
}
"""Each is imported at its first use, so that nobody waits for the libraries of another."""
_WITHOUT_TORCH = {
    "compact": "navol.policy.compact_preprocessing:CompactPreprocessing",
    "naver": "navol.policy.naver_preprocessing:NaverPreprocessing",
}
"""The preprocessing of the models whose networks also run in onnxruntime."""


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
        """Parse a file's header. A model of the user's own is imported only if the user names it as `model`."""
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
        stored = replace(stored, model=model or stored.model)
        former = stored._preprocessing_class.former_settings
        return replace(stored, settings=stored.settings | {n: v for n, v in former.items() if n not in stored.settings})

    @staticmethod
    def load(path: Path, model: str | None = None) -> "Description":
        """The description that `Checkpoint.load` would give, without reading the weights."""
        path = policy_file(path)
        header = read_published(path)[0] if is_torch_file(path) else read_header(path, "policy")
        return Description.read(header, path, model)

    @property
    def frozen(self) -> tuple[str, ...]:
        """Name prefixes of the frozen weights."""
        return self._network_class.frozen(self._parsed_settings)

    @property
    def training_defaults(self) -> dict[str, Any]:
        """The model's defaults for `navol train`, laid out as in a config file."""
        return plain(self._network_class.training_defaults(self._parsed_settings), exclude_none=True)

    @property
    def scheduler(self) -> Scheduler | None:
        return self._preprocessing_class.diffusion_scheduler(self._parsed_settings)

    @property
    def renamed_weights(self) -> Mapping[str, str]:
        return self._preprocessing_class.renamed_weights

    @property
    def optional_parts(self) -> dict[str, str]:
        """The optional parts that it has: by the name of each one's setting, the prefix of its weights' names."""
        parts = self._preprocessing_class.optional_parts
        return {setting: prefix for setting, prefix in parts.items() if getattr(self._parsed_settings, setting)}

    @property
    def runs_without_torch(self) -> bool:
        """Whether the model can drive from an ONNX graph."""
        return self.model in _WITHOUT_TORCH

    def with_settings(self, changes: dict[str, Any]) -> "Description":
        """A copy with those settings changed, and with every setting spelt out in its own type."""
        return replace(self, settings=plain(replace(self, settings=self.settings | changes)._parsed_settings))

    def has_same_network(self, other: "Description") -> bool:
        """Whether the two are of one model with the same settings. The robot makes no difference."""
        return self.model == other.model and self._parsed_settings == other._parsed_settings

    def preprocessing(self) -> Preprocessing:
        """The model without its network, if it `runs_without_torch`."""
        return self._preprocessing_class(self._parsed_settings, self.robot)

    def build(self, seed: int = 0) -> "Network":
        """The model, with random weights."""
        kind, frozen = self._network_class, self.frozen
        import torch

        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = kind(self._parsed_settings, self.robot)
        for name, parameter in model.named_parameters():
            if name.startswith(frozen):
                parameter.requires_grad_(False)
        return model

    @property
    def _network_class(self) -> type["Network"]:
        require_torch(f"the model {self.model}")
        return resolve(self.model, "model", MODELS, "propose", "new_memory", "Settings")

    @property
    def _preprocessing_class(self) -> type[Preprocessing]:
        return resolve(self.model, "model", _WITHOUT_TORCH) if self.runs_without_torch else self._network_class

    @property
    def _parsed_settings(self) -> Any:
        return parse(self._preprocessing_class.Settings, self.settings, f"the settings of {self.model}")


def stored_model(path: Path) -> str | None:
    """The model that a navol checkpoint or a run folder names. Nothing is imported."""
    path = policy_file(path)
    return None if is_torch_file(path) else read_header(path, "policy").get("model")


def read_published(path: Path) -> tuple[dict[str, Any], Rows]:
    """The header that a file of NavDP or NavOL implies, and its weights."""
    require_torch(f"reading {path}")
    from navol.policy.navdp import published

    return published.read(path)


def has_torch() -> bool:
    return find_spec("torch") is not None


def require_torch(purpose: str) -> None:
    require(has_torch(), f"{purpose} needs torch: install navol, or navol-robot with the extra `torch`")
