"""What a run keeps on disk. Every file is replaced atomically, so a crash leaves the last whole one."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import filelock
import yaml

from navol.errors import NavolError, require
from navol.files import make_folder, remove_partials, write_atomically
from navol.learner.learner import LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import read_header, read_tensors, tensor_bytes
from navol.policy.description import Description
from navol.policy.versions import best_path, best_version, stored_versions, version_path
from navol.settings import parse, plain, read_yaml

FORMAT = 1
_OURS = (
    "run.json",
    "settings.yaml",
    "summary.json",
    "history.jsonl",
    "report.html",
    "state.safetensors",
    "checkpoints",
    "replay",
    "tensorboard",
)
_PACKAGES = ("navol", "embreex", "numba", "numpy", "pyarrow", "ray", "torch", "transformers", "trimesh")


@dataclass
class Tally:
    """The counters of a run, which go on across restarts."""

    seconds: float = 0.0
    labelled_steps: int = 0
    trajectories: int = 0
    trajectory_steps: int = 0
    samples: int = 0
    numbers_used: int = 0
    restarts: dict[str, int] = field(default_factory=dict)
    actor_seconds: dict[str, float] = field(default_factory=dict)


def saved_settings(path: Path) -> dict[str, Any]:
    """The settings of the run in a folder, or none if it holds no run."""
    return read_yaml(path / "settings.yaml") if _record(path) and (path / "settings.yaml").exists() else {}


def read_history(path: Path) -> list[dict[str, Any]]:
    """A run's status every few seconds, less what a crash made it do again. Anything but a run folder has none."""
    history: list[dict[str, Any]] = []
    for line in (path / "history.jsonl").read_bytes().splitlines() if (path / "history.jsonl").is_file() else ():
        with suppress(ValueError):
            status = json.loads(line)
            while history and history[-1]["labelled_steps"] > status["labelled_steps"]:
                history.pop()
            history.append(status)
    return history


class RunFolder:
    """A run's folder, locked for as long as this process lives or until `close`."""

    def __init__(self, path: Path) -> None:
        make_folder(path)
        self.path, self.replay, self._state = path.resolve(), path.resolve() / "replay", path / "state.safetensors"
        self._lock = filelock.FileLock(path / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout as error:
            raise NavolError(f"another run is training in {path}: stop it, or choose another --out") from error
        except OSError as error:
            raise NavolError(f"cannot write in the folder {path}: {error.strerror}") from error
        self.record = _record(path)
        """What the run was begun with, or None for a new run."""
        if self.record is None and (taken := [name for name in _OURS if (path / name).exists()]):
            raise NavolError(
                f"{path} is not a run folder, and a run would overwrite its {taken[0]}: choose another --out"
            )

    def close(self) -> None:
        self._lock.release()

    def begin(self, seed: int, scene_hashes: dict[str, str]) -> None:
        packages = {name: package_version(name) for name in _PACKAGES}
        record = {"format": FORMAT, "seed": seed, "packages": packages, "scenes": scene_hashes}
        self._write_json(self.path / "run.json", record)
        make_folder(self.path / "checkpoints")
        for folder in (self.path, self.path / "checkpoints", self.replay):
            remove_partials(folder)

    def write_settings(self, settings: dict[str, Any]) -> None:
        write_atomically(self.path / "settings.yaml", yaml.safe_dump(settings, sort_keys=False).encode())

    def load(self, model: str | None = None) -> tuple[LearnerState, Tally] | None:
        """The last state that was published. A run that never stored a chunk has none, and begins afresh."""
        trained = self._state.exists() and read_header(self._state, "training state")["updates"]
        if not trained and set(stored_versions(self.path)) <= {0} and not any(self.replay.glob("*.arrow")):
            version_path(self.path, 0).unlink(missing_ok=True)
            return None
        require(self._state.exists(), f"{self._state} is missing: begin a new run with --init {self.path}")
        header, arrays = read_tensors(self._state, "training state")
        weights, optimiser = (
            {name.removeprefix(group): array for name, array in arrays.items() if name.startswith(group)}
            for group in ("policy/", "optimiser/")
        )
        policy = Checkpoint(Description.read(header["policy"], self._state, model), weights)
        if policy.description.frozen:
            require(stored_versions(self.path), f"{self.path} has lost its checkpoints, which held the frozen weights")
            policy = Checkpoint.load(self.path, model).updated(policy)
        return LearnerState(policy, optimiser, header["updates"]), parse(Tally, header["tally"], self._state)

    def save(self, state: LearnerState, tally: Tally) -> None:
        """Save the state and then publish its policy: a number that anyone has seen is thus never used again."""
        arrays = {f"policy/{name}": array for name, array in state.policy.trained_part().weights.items()}
        arrays |= {f"optimiser/{name}": array for name, array in state.optimiser.items()}
        header = {"policy": plain(state.policy.description), "updates": state.updates, "tally": plain(tally)}
        write_atomically(self._state, tensor_bytes("training state", header, arrays))
        published = version_path(self.path, state.policy.description.version)
        if not published.exists():
            write_atomically(published, state.policy.to_bytes())

    def prune(self, keep: int) -> None:
        best = best_version(self.path)
        for version, file in list(stored_versions(self.path).items())[:-keep]:
            if best is None or version != best["version"]:
                file.unlink()

    def mark_best(self, policy: Checkpoint, scores: dict[str, float]) -> None:
        file = version_path(self.path, policy.description.version)
        if not file.exists():  # It was pruned while it was being validated.
            write_atomically(file, policy.to_bytes())
        self._write_json(best_path(self.path), {"version": policy.description.version, **scores})

    def write_summary(self, status: dict[str, Any]) -> None:
        self._write_json(self.path / "summary.json", status)
        curves = {name: value for name, value in status.items() if name != "actor_seconds"}
        try:
            with (self.path / "history.jsonl").open("a") as history:
                history.write(f"\n{json.dumps(curves)}")  # The line break first, in case a crash has cut the last line.
        except OSError as error:
            raise NavolError(f"cannot write in {self.path}: {error.strerror}") from error

    @staticmethod
    def _write_json(path: Path, data: dict[str, Any]) -> None:
        write_atomically(path, (json.dumps(data, indent=2) + "\n").encode())


def _record(path: Path) -> dict[str, Any] | None:
    file = path / "run.json"
    try:
        record = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        raise NavolError(f"cannot read {file}: {error}") from error
    require(isinstance(record, dict) and "format" in record, f"{file} is not navol's: choose another --out")
    require(
        record["format"] == FORMAT,
        f"{path} has format {record['format']}, and this navol reads {FORMAT}: upgrade navol",
    )
    return record
