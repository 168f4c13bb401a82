"""Where a run folder keeps its policies, and whether they are still what was published."""

import json
import re
from io import BufferedReader
from pathlib import Path
from typing import Any

from navol.errors import NavolError, require
from navol.files import stream_digest
from navol.policy.checkpoint_file import check_digest, is_torch_file, read_header

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
_VERSION_NAME = r"v([0-9]+)\.safetensors"


def policy_path(name: str | Path) -> Path:
    """The word `pretrained` is the policy in the package. A file of that name needs its whole path."""
    return PRETRAINED if str(name) == "pretrained" else Path(name).expanduser()


def policy_file(path: Path) -> Path:
    """A run folder stands for its newest version."""
    if not path.is_dir():
        return path
    versions = stored_versions(path)
    require(versions, f"{path} is not a run folder with a checkpoint in it")
    return versions[max(versions)]


def version_path(run: Path, version: int) -> Path:
    return run / "checkpoints" / f"v{version:06d}.safetensors"


def version_number(file: Path) -> int | None:
    """The number in the name of a version's file, and None for any other name."""
    named = re.fullmatch(_VERSION_NAME, file.name)
    return int(named[1]) if named else None


def stored_versions(run: Path) -> dict[int, Path]:
    """The policy files by number, oldest first."""
    files = (run / "checkpoints").glob("v*.safetensors")
    return dict(sorted((number, file) for file in files if (number := version_number(file)) is not None))


def digests_path(run: Path) -> Path:
    return run / "checkpoints" / "SHA256SUMS"


def recorded_digests(run: Path) -> dict[int, str]:
    """By number, the SHA-256 that each version's file had when it was published."""
    text = digests_path(run).read_text("ascii", "replace") if digests_path(run).is_file() else ""
    return {int(number): digest for digest, number in re.findall(rf"([0-9a-f]{{64}}) [ *]{_VERSION_NAME}", text)}


def best_path(run: Path) -> Path:
    return run / "checkpoints" / "best.json"


def best_version(run: Path) -> dict[str, Any] | None:
    """The `version` that has validated best, with its `success`, `clean_success` and `spl`. None before any has."""
    file, advice = best_path(run), f"`navol train --out {run}` finds the best again"
    try:
        best = json.loads(file.read_bytes())
        version = best["version"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NavolError(f"{file} is damaged: {advice}") from error
    require(isinstance(version, int), f"{file} is damaged: {advice}")
    if version_path(run, version).exists():
        return best
    # A live run may have found a better one this instant, and pruned the one that was read.
    require(json.loads(file.read_bytes()) != best, f"{file} names version {version}, which is missing: {advice}")
    return best_version(run)


def verified_digest(path: Path) -> str:
    """The SHA-256 of a policy's file. It is an error if the file is not as it was written or published."""
    try:
        with path.open("rb") as file:
            return verify(file, path)
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error


def verify(file: BufferedReader, path: Path) -> str:
    """`verified_digest` of a file that is open. It is left at its start."""
    digest, place = stream_digest(file), place_in_run(path)
    if place:
        _verify_version(file, path, digest, *place)
    elif not is_torch_file(path):
        read_header(path, "policy")
        check_digest(file, path)
    file.seek(0)
    return digest


def place_in_run(path: Path) -> tuple[Path, int] | None:
    """The run folder and the number of a version's file, and None for a file anywhere else."""
    folder, number = path.absolute().parent, version_number(path)
    marks = digests_path(folder.parent), folder.parent / "state.safetensors"
    is_version = folder.name == "checkpoints" and any(mark.exists() for mark in marks)
    return (folder.parent, number) if is_version and number is not None else None


def _verify_version(file: BufferedReader, path: Path, digest: str, run: Path, number: int) -> None:
    try:
        if recorded := recorded_digests(run).get(number):
            require(recorded == digest, f"{path} is damaged or replaced: it is not the file that was published")
        else:
            version = read_header(path, "policy").get("version")
            require(version == number, f"{path} holds version {version}, not {number}")
            check_digest(file, path)
    except NavolError as error:
        if number == max(stored_versions(run), default=None):
            raise NavolError(f"{error}. `navol train --out {run}` repairs it from the run's state") from error
        raise
