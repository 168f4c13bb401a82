"""The one rule for every file that a command is asked to write.

No command writes over one of its inputs, into a run folder's own files, or over a file that the same command did not
write. A command signs its files, or has another way to know them.
"""

import mmap
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from navol.errors import NavolError, require
from navol.files import remove_partials
from navol.services.run_files import owning_run

Inputs = Iterable[str | Path | None]
"""What a command reads. Anything that is not a file's name, such as a preset's, is passed over."""


def signature(command: str) -> str:
    """What a command puts in the metadata of its files."""
    return f"Written by navol {command}"


def is_signed(path: Path, command: str) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(signature(command).encode()) >= 0


def check_output(
    path: Path,
    command: str,
    inputs: Inputs = (),
    is_own: Callable[[Path], bool] | None = None,
    option: str = "--out",
) -> None:
    """Refuse a file that `navol COMMAND` may not write. Call it before the work, so that none is wasted.

    `is_own` tells whether the command wrote the file that is there. By default that file must be signed. An empty one
    holds nothing to lose, and may be replaced.
    """
    try:
        check_outside_runs(path, option)
        if path.exists():
            require(path.is_file(), f"{path} is a folder or a device: give {option} the name of a file")
            require(
                not any(os.path.exists(given) and path.samefile(given) for given in filter(None, inputs)),  # noqa: PTH110
                f"{path} is an input of this command, and would be overwritten: choose another {option}",
            )
            require(
                not path.stat().st_size or (is_own(path) if is_own else is_signed(path, command)),
                f"{path} exists, and `navol {command}` did not write it as it is now: "
                f"delete it, or choose another {option}",
            )
    except (OSError, RuntimeError) as error:  # The second is Python's for a loop of links.
        raise NavolError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    remove_partials(path.parent)


def check_outside_runs(path: Path, option: str = "--out") -> None:
    run = owning_run(path)
    require(run is None, f"{path} belongs to the run in {run}, and would be overwritten: choose another {option}")
