"""The error that a user can put right."""

from collections.abc import Mapping


class NavolError(Exception):
    """A bad file, setting or circumstance. The command line shows the message as one line, with no traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise NavolError(message)


def require_within(settings: object, limits: Mapping[str, tuple[float, float]], group: str = "") -> None:
    """Check settings against their least and greatest values. None passes. `group` goes before each name."""
    for name, (least, most) in limits.items():
        value = getattr(settings, name)
        require(value is None or least <= value <= most, f"{group}{name} must be from {least} to {most}, not {value}")
