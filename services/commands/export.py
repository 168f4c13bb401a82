"""`navol export`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from navol.errors import require
from navol.files import replacing
from navol.policy.checkpoint import Checkpoint
from navol.policy.navdp import published
from navol.policy.versions import policy_path
from navol.robot.settings import load_robot
from navol.services.arguments import parse_arguments
from navol.settings import plain

_OWN_SUFFIX, _TORCH_SUFFIXES = ".safetensors", (".pt", ".pth", ".ckpt")


@dataclass(frozen=True)
class Options:
    """Write a policy in another format, or with other settings."""

    policy: tyro.conf.Positional[Path]
    """A checkpoint, `pretrained`, a file of NavDP or NavOL, or a run folder (its newest version)."""
    out: Path
    """The file to write. `.safetensors` is a navol checkpoint; `.pt`, `.pth` and `.ckpt` have NavDP's layout."""
    robot: str | None = None
    """A preset or a YAML file, in place of the policy's own."""
    set: tuple[str, ...] = ()
    """Settings of the model to change, such as denoising_steps=3."""

    def __post_init__(self) -> None:
        suffixes = (_OWN_SUFFIX, *_TORCH_SUFFIXES)
        require(self.out.suffix in suffixes, f"the suffix of --out chooses the format: use {', '.join(suffixes)}")
        require(
            self.out.suffix == _OWN_SUFFIX or not (self.robot or self.set),
            f"NavDP's layout has no place for --robot or --set: write a {_OWN_SUFFIX} file",
        )
        require(all("=" in change for change in self.set), "--set takes words of the form NAME=VALUE")


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "export", arguments)
    policy = Checkpoint.load(policy_path(options.policy))
    policy = policy.with_description(
        robot=load_robot(options.robot) if options.robot else policy.description.robot,
        settings=policy.description.settings | dict(change.split("=", 1) for change in options.set),
    )
    policy = policy.with_description(settings=plain(policy.model().settings))  # Which shows that the weights still fit.
    with replacing(options.out) as file:
        if options.out.suffix == _OWN_SUFFIX:
            file.write(policy.to_bytes())
        else:
            published.write(plain(policy.description), policy.weights, file)
    print(f"Wrote {options.out} ({options.out.stat().st_size:,} bytes)")
    return 0
