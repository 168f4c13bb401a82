"""Where a run folder keeps its policies."""

import json
from pathlib import Path
from typing import Any

from navol.errors import require

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")


def policy_path(name: str | Path) -> Path:
    """The word `pretrained` is the policy in the package. A file of that name needs its whole path."""
    return PRETRAINED if str(name) == "pretrained" else Path(name).expanduser()


def version_path(run: Path, version: int) -> Path:
    return run / "checkpoints" / f"v{version:06d}.safetensors"


def stored_versions(run: Path) -> dict[int, Path]:
    """The policy files by number, oldest first."""
    files = (run / "checkpoints").glob("v*.safetensors")
    return dict(sorted((int(file.stem[1:]), file) for file in files if file.stem[1:].isdecimal()))


def best_path(run: Path) -> Path:
    return run / "checkpoints" / "best.json"


def best_version(run: Path) -> dict[str, Any] | None:
    """The `version` that has validated best, with its `success`, `clean_success` and `spl`."""
    return json.loads(best_path(run).read_bytes()) if best_path(run).is_file() else None


def policy_file(path: Path) -> Path:
    """A run folder stands for its newest version."""
    if not path.is_dir():
        return path
    versions = stored_versions(path)
    require(versions, f"{path} is not a run folder with a checkpoint in it")
    return versions[max(versions)]
