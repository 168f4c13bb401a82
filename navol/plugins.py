"""Classes of the user's own, named as `package.module:Class`.

Importing runs code, so a name must come from the user and never from a checkpoint or a run folder alone.
"""

import os
import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from navol.errors import NavolError, require

_FOLDER_VARIABLE = "NAVOL_PLUGIN_FOLDER"


def is_plugin(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", name))


def check_name(name: str, role: str, built_in: Mapping[str, object]) -> None:
    require(
        name in built_in or is_plugin(name),
        f"there is no {role} {name!r}; choose from {', '.join(built_in)}, or name a class as package.module:Class",
    )


def resolve(name: str, role: str, built_in: Mapping[str, Any], *methods: str) -> Any:
    """The class of that name, which must have the `methods`. A built-in one may itself be given by its long name."""
    check_name(name, role, built_in)
    if name in built_in:
        return pkgutil.resolve_name(found) if isinstance(found := built_in[name], str) else found
    search_working_folder()
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise NavolError(
            f"cannot import the {role} {name}: {error}. Its module must be installed, or lie in the working folder"
        ) from error
    require(isinstance(found, type), f"the {role} {name} is not a class")
    lacking = [m for m in methods if not hasattr(found, m)] or sorted(getattr(found, "__abstractmethods__", ()))
    require(not lacking, f"{name} is not a {role}: it lacks {', '.join(lacking)}")
    return found


def search_working_folder() -> None:
    """Import from the folder that the user's command was given in, but last, so that nothing in it hides a package."""
    if (folder := worker_environment()[_FOLDER_VARIABLE]) not in sys.path:
        sys.path.append(folder)


def worker_environment() -> dict[str, str]:
    """What a process that starts elsewhere needs in order to find the same classes."""
    return {_FOLDER_VARIABLE: os.environ.get(_FOLDER_VARIABLE) or str(Path.cwd())}
