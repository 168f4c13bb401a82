"""A run folder as training opens it. Every file is replaced atomically, so a crash leaves the last whole one."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import filelock
import yaml

from navol.errors import NavolError
from navol.files import make_folder, remove_partials, write_atomically
from navol.learner.learner import LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import read_header, read_tensors, tensor_bytes
from navol.policy.description import Description
from navol.policy.versions import stored_versions, version_path
from navol.services.metrics import Status
from navol.services.outputs import check_outside_runs
from navol.services.run_files import FORMAT, LOCK, OWN_FILES, read_record
from navol.services.training.checkpoint_folder import CheckpointFolder
from navol.settings import parse, plain, read_yaml

_PACKAGES = ("navol", "embreex", "numba", "numpy", "pyarrow", "ray", "torch", "transformers", "trimesh")
_LOCK_SECONDS = 0.5
"""`navol status` holds the lock for an instant."""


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


def saved_settings(run: Path) -> dict[str, Any]:
    """The settings of the run in a folder, or none if it holds no run."""
    return read_yaml(run / "settings.yaml") if read_record(run) and (run / "settings.yaml").exists() else {}


def has_trained(run: Path) -> bool:
    """Whether the folder holds a run that has learnt anything."""
    state = run / "state.safetensors"
    with suppress(NavolError):  # A lost or damaged state is reported when the run is opened.
        return bool(read_record(run) and read_header(state, "training state")["updates"])
    return False


class RunFolder:
    """A run's folder, locked for as long as this process lives or until `close`."""

    def __init__(self, path: Path, model: str | None = None) -> None:
        """`model` names a model of the user's own."""
        check_outside_runs(path)
        make_folder(path)
        self.path, self._model = path.resolve(), model
        self.replay, self._state = self.path / "replay", self.path / "state.safetensors"
        self._lock = filelock.FileLock(path / LOCK, timeout=_LOCK_SECONDS)
        try:
            self._lock.acquire()
        except filelock.Timeout as error:
            raise NavolError(f"another run is training in {path}: stop it, or choose another --out") from error
        except OSError as error:
            raise NavolError(f"cannot write in the folder {path}: {error.strerror}") from error
        self.record = read_record(path)
        """What the run was begun with, or None for a new run."""
        if self.record is None and (taken := [name for name in OWN_FILES if (path / name).exists()]):
            raise NavolError(
                f"{path} is not a run folder, and a run would overwrite its {taken[0]}: choose another --out"
            )
        self.checkpoints = CheckpointFolder(self.path, model)

    def close(self) -> None:
        self._lock.release()

    def begin(self, seed: int, scenes: dict[str, Any]) -> None:
        """`scenes` are the entries of the record by which the run knows its scenes again."""
        packages = {name: package_version(name) for name in _PACKAGES}
        for folder in (self.path, self.path / "checkpoints", self.replay):
            remove_partials(folder)
        write_atomically(self.path / "run.json", _json({"format": FORMAT, "seed": seed, "packages": packages} | scenes))
        make_folder(self.path / "checkpoints")

    def write_settings(self, settings: dict[str, Any]) -> None:
        write_atomically(self.path / "settings.yaml", yaml.safe_dump(settings, sort_keys=False).encode())

    def load(self) -> tuple[LearnerState, Tally] | None:
        """The last state that was published. A run that never stored a chunk has none, and begins afresh."""
        began = max(stored_versions(self.path), default=0) > 0 or any(self.replay.glob("*.arrow"))
        if not (began or self._state.exists()):
            return None
        try:
            header, arrays = read_tensors(self._state, "training state")
        except NavolError as error:
            whole = self.checkpoints.newest()
            init = f" with --init {version_path(self.path, whole.description.version)}" if whole else ""
            raise NavolError(f"{error}. Put back a copy, or begin a new run in another folder{init}") from error
        if not (began or header["updates"]):
            return None
        weights, optimiser = (
            {name.removeprefix(group): array for name, array in arrays.items() if name.startswith(group)}
            for group in ("policy/", "optimiser/")
        )
        policy = Checkpoint(Description.read(header["policy"], self._state, self._model), weights).migrated()
        prefixes = policy.description.frozen
        if whole := self.checkpoints.newest():  # Only checkpoints hold the frozen weights and the graph.
            frozen = {name: array for name, array in whole.weights.items() if name.startswith(prefixes)}
            policy = Checkpoint(policy.description, frozen | policy.weights).with_graphs_of(whole)
        elif prefixes:
            raise NavolError(f"{self.path} has no whole checkpoint left, and those held the frozen weights")
        return LearnerState(policy, optimiser, header["updates"]), parse(Tally, header["tally"], self._state)

    def save(self, state: LearnerState, tally: Tally) -> None:
        """Save the state and then publish its policy: a number that anyone has seen is thus never used again."""
        arrays = {f"policy/{name}": array for name, array in state.policy.trained_part().weights.items()}
        arrays |= {f"optimiser/{name}": array for name, array in state.optimiser.items()}
        header = {"policy": plain(state.policy.description), "updates": state.updates, "tally": plain(tally)}
        write_atomically(self._state, tensor_bytes("training state", header, arrays))
        self.checkpoints.publish(state.policy)

    def write_summary(self, status: Status) -> None:
        write_atomically(self.path / "summary.json", _json(status))
        curves = {name: value for name, value in status.items() if name != "actor_seconds"}
        try:
            with (self.path / "history.jsonl").open("a") as history:
                history.write(f"\n{json.dumps(curves)}")  # The line break first, in case a crash has cut the last line.
        except OSError as error:
            raise NavolError(f"cannot write in {self.path}: {error.strerror}") from error

    def write_failure(self, status: Status) -> None:
        """A full disk has no room for a new summary, so the old one is then overwritten where it lies."""
        try:
            write_atomically(self.path / "summary.json", _json(status))
        except NavolError:
            with suppress(OSError), (self.path / "summary.json").open("r+b") as file:
                file.write(json.dumps(status).encode())  # Without indents, so that it fits.
                file.truncate()


def _json(data: dict[str, Any]) -> bytes:
    return (json.dumps(data, indent=2) + "\n").encode()
