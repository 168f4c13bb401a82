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
    """Writes the checkpoints of the run in the folder `run`. Only the process with the run's lock may have one.

    `model` names the user's own model, if the run has one.
    """

    def __init__(self, run: Path, model: str | None) -> None:
        self._run = run
        self._model = model
        self._digests = recorded_digests(run)
        self._abandoned = run / "checkpoints" / "abandoned"

    def load(self, version: int) -> Checkpoint | None:
        """Return the checkpoint of `version`, or None if its file is missing or damaged."""
        with suppress(NavolError):
            return Checkpoint.load(version_path(self._run, version), self._model)
        return None

    def newest(self) -> Checkpoint | None:
        """Return the newest checkpoint that is not damaged, or None if there is none."""
        return next(filter(None, map(self.load, reversed(stored_versions(self._run)))), None)

    def publish(self, policy: Checkpoint) -> None:
        """Write a version, unless an intact copy exists. Its digest is written first, so every reader finds it."""
        version = policy.description.version
        with suppress(NavolError):
            verified_digest(version_path(self._run, version))
            return
        content = policy.to_bytes()
        self._write_digests(self._digests | {version: hashlib.sha256(content).hexdigest()})
        write_atomically(version_path(self._run, version), content)

    def resume(self, policy: Checkpoint) -> Checkpoint:
        """Make the folder consistent with a resumed state. Returns the state's `policy`, with the version to use.

        If an older state has been restored, the versions that do not descend from it are moved to abandoned/, and the
        policy gets a version number that has never been used.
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
        self._write_digests(digests)
        return policy

    def clear(self) -> None:
        """Delete the files of a run that has published only its initial weights."""
        for file in (best_path(self._run), version_path(self._run, 0), digests_path(self._run)):
            file.unlink(missing_ok=True)
        self._digests = {}

    def prune(self, keep: int, spared: set[int]) -> None:
        """Keep the `keep` newest versions and those that are `spared`."""
        files = stored_versions(self._run)
        for version in set(list(files)[:-keep]) - spared:
            files.pop(version).unlink(missing_ok=True)
        self._write_digests({version: digest for version, digest in self._digests.items() if version in files})

    def best(self) -> dict[str, Any] | None:
        """Return the record of the best version, or None. It is deleted if it or its checkpoint is damaged."""
        with suppress(NavolError):
            best = best_version(self._run)
            if best is None or verified_digest(version_path(self._run, best["version"])):
                return best
        say(f"{best_path(self._run)} names no whole version, so the best is found again")
        best_path(self._run).unlink()
        return None

    def last_known_best(self) -> int | None:
        """Return the best version according to the run's summary, for when the record of the best is damaged."""
        return read_summary(self._run).get("best_version")

    def mark_best(self, policy: Checkpoint, record: dict[str, Any]) -> None:
        self.publish(policy)  # It may have been pruned while it was being validated.
        write_atomically(best_path(self._run), (json.dumps(record, indent=2) + "\n").encode())

    def _write_digests(self, digests: dict[int, str]) -> None:
        """Store the digests, by version, in the format of `sha256sum`, so that `sha256sum --check` can verify them."""
        if digests != recorded_digests(self._run):
            lines = (f"{digests[version]}  {version_path(self._run, version).name}\n" for version in sorted(digests))
            write_atomically(digests_path(self._run), "".join(lines).encode())
        self._digests = digests


def _same_weights(one: Checkpoint, other: Checkpoint) -> bool:
    names = one.weights.keys()
    return names == other.weights.keys() and all(np.array_equal(one.weights[n], other.weights[n]) for n in names)
