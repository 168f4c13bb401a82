"""The files of a run folder, and reading them without disturbing a run that may be training there."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from navol.errors import NavolError, require
from navol.files import is_locked
from navol.services.metrics import Status

FORMAT = 1
LOCK = ".lock"
OWN_FILES = (
    "run.json",
    "settings.yaml",
    "summary.json",
    "history.jsonl",
    "validation.json",
    "report.html",
    "state.safetensors",
    "checkpoints",
    "replay",
    "tensorboard",
)


def read_record(run: Path) -> dict[str, Any] | None:
    """What the run in a folder was begun with, or None if the folder holds no run."""
    file = run / "run.json"
    try:
        record = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        raise NavolError(f"cannot read {file}: {error}") from error
    require(isinstance(record, dict) and "format" in record, f"{file} is not navol's")
    require(
        record["format"] == FORMAT, f"{run} has format {record['format']}, and this navol reads {FORMAT}: upgrade navol"
    )
    return record


def owning_run(path: Path) -> Path | None:
    """The run folder to which a path belongs, as one of its own files or as something inside them."""
    # As it is written, and where links lead: a run's checkpoints/ may itself be a link to another disk.
    for place in (Path(os.path.normpath(path.absolute())), path.parent.resolve() / path.name, path.resolve()):
        for part in (place, *place.parents):
            with suppress(NavolError):
                if part.name in (*OWN_FILES, LOCK) and _holds_a_run(part.parent):
                    return part.parent
    return None


def _holds_a_run(folder: Path) -> bool:
    """Whether the folder holds a run, even one whose record is lost, damaged or of a later format."""
    return (folder / "state.safetensors").exists() or read_record(folder) is not None


def read_summary(run: Path) -> Status:
    """The status that was last written. It is empty if there is none, or if it is damaged."""
    with suppress(OSError, ValueError):
        summary = json.loads((run / "summary.json").read_bytes())
        if isinstance(summary, dict) and "state" in summary:
            return summary
    return {}


def read_status(run: Path) -> Status:
    """The summary, with the state that a run which is starting, or was killed, could not write in it."""
    require(read_record(run), f"{run} is not a run folder")
    alive, summary = is_locked(run / LOCK), read_summary(run)
    if alive:
        return summary if summary.get("state") == "training" else summary | {"state": "starting"}
    return summary | {"state": "interrupted"} if summary.get("state") in (None, "training") else summary


def read_history(run: Path) -> list[Status]:
    """A run's status every few seconds, less what a crash made it do again. Anything but a run folder has none."""
    history: list[Status] = []
    for line in (run / "history.jsonl").read_bytes().splitlines() if (run / "history.jsonl").is_file() else ():
        with suppress(ValueError):
            status = json.loads(line)
            while history and history[-1]["labelled_steps"] > status["labelled_steps"]:
                history.pop()
            history.append(status)
    return history
