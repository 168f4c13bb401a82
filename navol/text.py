"""Text that came from a user's files, made safe to show."""

import os
import re
import sys

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What a terminal obeys, what reverses a line, and what stands for a byte of a file name that is not UTF-8."""


def printable(text: str | os.PathLike[str]) -> str:
    r"""One line of valid UTF-8, with control characters and stray bytes written as escapes such as `\xe9`."""

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"

    return _CONTROLS.sub(escape, os.fspath(text))


def say(line: str) -> None:
    print(printable(line), flush=True)


def warn(line: str) -> None:
    """On standard error, so that it does not mix with a command's result."""
    print(printable(line), file=sys.stderr, flush=True)
