"""Command-line arguments to a settings dataclass."""

import contextlib
import io
import re
from typing import Any, TypeVar

import tyro

from navol.errors import NavolError

Options = TypeVar("Options")


def parse_arguments(
    kind: type[Options], command: str, arguments: list[str], default: Any = tyro.MISSING_NONPROP
) -> Options:
    """Like `tyro.cli`, but a mistake is one line and not a panel."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(kind, prog=f"navol {command}", args=arguments, default=default)
    except SystemExit as stop:
        if not stop.code:
            raise
    lines = re.findall(r"^│(.*)│$", re.sub(r"\x1b\[[\d;]*m", "", complaint.getvalue()), re.MULTILINE)
    message = " ".join(line for line in lines if not re.search("──|full helptext|--help", line))
    raise NavolError(f"{message or complaint.getvalue()} (see `navol {command} --help`)")
