"""Writing a run's checkpoints/ folder: its versions, their digests, and which is best."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from navol.errors import NavolError
from navol.files import make_folder, write_atomically
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import (
    best_path,
    best_version,
    digests_path,
    recorded_digests,
    stored_versions,
    verified_digest,
    version_number,
    version_path,
)
from navol.services.run_files import read_summary
from navol.text import say


class CheckpointFolder:
    """Only the process that holds the run's lock may have one. `model` names a model of the user's own."""

    def __init__(self, run: Path, model: str | None) -> None:
        self._run, self._model, self._digests = run, model, recorded_digests(run)
        self._abandoned = run / "checkpoints" / "abandoned"

    def load(self, version: int) -> Checkpoint | None:
        """None if that version is missing or damaged."""
        with suppress(NavolError):
            return Checkpoint.load(version_path(self._run, version), self._model)
        return None

    def newest(self) -> Checkpoint | None:
        """Of the versions that are whole."""
        return next(filter(None, map(self.load, reversed(stored_versions(self._run)))), None)

    def publish(self, policy: Checkpoint) -> None:
        """Write a version, unless it is there and whole. Its digest goes first, so that no reader misses it."""
        version = policy.description.version
        with suppress(NavolError):
            verified_digest(version_path(self._run, version))
            return
        content = policy.to_bytes()
        self._record(self._digests | {version: hashlib.sha256(content).hexdigest()})
        write_atomically(version_path(self._run, version), content)

    def take_up(self, policy: Checkpoint) -> Checkpoint:
        """Bring the folder in line with the saved state, whose policy this is. Returns it with the number to use.

        If an older state has been put back, the versions that do not descend from it are moved aside, and it gets a
        number that nobody has seen.
        """
        version, files = policy.description.version, stored_versions(self._run)
        published = self.load(version)
        abandoned = [number for number in files if number > version]
        if published and not _same_weights(published, policy):
            abandoned.insert(0, version)
        aside = set(filter(None, map(version_number, self._abandoned.glob("*"))))
        highest = max(version, read_summary(self._run).get("policy_version", 0), *files, *self._digests, *aside)
        for number in abandoned:
            make_folder(self._abandoned)
            files.pop(number).replace(self._abandoned / version_path(self._run, number).name)
        if abandoned or version in aside or highest > version:
            policy = policy.with_description(version=highest + 1)
            say(f"The saved state is not that of the last published version. It goes on as version {highest + 1}")
            if abandoned:
                say(f"The versions from {abandoned[0]} on are no longer served, and lie in {self._abandoned}")
        elif version in files and not published:
            say(f"{files.pop(version)} was damaged, and is written again from the saved state")
            version_path(self._run, version).unlink()
        digests = dict(self._digests)
        for number in files.keys() - digests.keys():
            with suppress(NavolError):
                digests[number] = verified_digest(files[number])
        self._record(digests)
        return policy

    def clear(self) -> None:
        """Forget a run that has published nothing but its starting weights."""
        for file in (best_path(self._run), version_path(self._run, 0), digests_path(self._run)):
            file.unlink(missing_ok=True)
        self._digests = {}

    def prune(self, keep: int, spared: set[int]) -> None:
        """Keep the `keep` newest versions and those that are `spared`."""
        files = stored_versions(self._run)
        for version in set(list(files)[:-keep]) - spared:
            files.pop(version).unlink(missing_ok=True)
        self._record({version: digest for version, digest in self._digests.items() if version in files})

    def best(self) -> dict[str, Any] | None:
        """The record of the best version. One that is damaged, or whose version is not whole, is deleted."""
        with suppress(NavolError):
            best = best_version(self._run)
            if best is None or verified_digest(version_path(self._run, best["version"])):
                return best
        say(f"{best_path(self._run)} names no whole version, so the best is found again")
        best_path(self._run).unlink()
        return None

    def last_known_best(self) -> int | None:
        """By the run's summary, which outlasts a damaged record of the best."""
        return read_summary(self._run).get("best_version")

    def mark_best(self, policy: Checkpoint, record: dict[str, Any]) -> None:
        self.publish(policy)  # It may have been pruned while it was being validated.
        write_atomically(best_path(self._run), (json.dumps(record, indent=2) + "\n").encode())

    def _record(self, digests: dict[int, str]) -> None:
        """As `sha256sum` writes them, so that it can check them too."""
        if digests != recorded_digests(self._run):
            lines = (f"{digests[version]}  {version_path(self._run, version).name}\n" for version in sorted(digests))
            write_atomically(digests_path(self._run), "".join(lines).encode())
        self._digests = digests


def _same_weights(one: Checkpoint, other: Checkpoint) -> bool:
    names = one.weights.keys()
    return names == other.weights.keys() and all(np.array_equal(one.weights[n], other.weights[n]) for n in names)
