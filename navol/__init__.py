"""Train robots to navigate unmapped buildings by online imitation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from navol.errors import NavolError
    from navol.policy.navigator import Decision, Navigator

__all__ = ["Decision", "Navigator", "NavolError"]

_HOMES = {"Decision": "navol.policy.navigator", "Navigator": "navol.policy.navigator", "NavolError": "navol.errors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'navol' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
