"""`navol export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from navol.errors import require
from navol.files import replacing
from navol.policy.navdp import published
from navol.policy.versions import policy_file, policy_path
from navol.runtime.export import to_onnx, with_graph
from navol.services.cli.arguments import parse_arguments
from navol.services.cli.policy_options import PolicyOptions
from navol.services.options import Flat
from navol.services.outputs import check_output, signature
from navol.settings import plain
from navol.text import say

_OWN_SUFFIX, _ONNX_SUFFIX, _TORCH_SUFFIXES = ".safetensors", ".onnx", (".pt", ".pth", ".ckpt")


@dataclass(frozen=True)
class Options:
    """Write a policy in another format, or with other settings."""

    policy: tyro.conf.Positional[Path]
    """A checkpoint, `pretrained`, a file of NavDP or NavOL, or a run folder (its newest version)."""
    out: Path
    """The file to write. `.safetensors` is a navol checkpoint, `.onnx` its network, and `.pt` has NavDP's layout."""
    opening: Annotated[PolicyOptions, Flat] = PolicyOptions()

    def __post_init__(self) -> None:
        suffixes = (_OWN_SUFFIX, _ONNX_SUFFIX, *_TORCH_SUFFIXES)
        require(self.out.suffix in suffixes, f"the suffix of --out chooses the format: use {', '.join(suffixes)}")
        require(
            self.out.suffix not in _TORCH_SUFFIXES or not (self.opening.robot or self.opening.set),
            f"NavDP's layout has no place for --robot or --set: write a {_OWN_SUFFIX} file",
        )


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "export", arguments)
    out, source, signed = options.out, policy_file(policy_path(options.policy)).absolute(), signature("export")
    check_output(out, "export", [source, options.opening.robot])
    policy = options.opening.open(source)
    policy.model()  # Which shows that the weights fit.
    with replacing(out) as file:
        if out.suffix == _OWN_SUFFIX:
            file.write(with_graph(policy).to_bytes(comment=signed))
        elif out.suffix == _ONNX_SUFFIX:
            file.write(to_onnx(policy, signed))
        else:
            published.write(plain(policy.description), policy.weights, file, signed)
    say(f"Wrote {out} ({out.stat().st_size:,} bytes)")
    return 0
