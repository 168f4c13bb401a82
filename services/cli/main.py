"""The `navol` command. It imports only the module of the command that is asked for, so that it starts quickly."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

from navol.errors import NavolError
from navol.text import warn

COMMANDS = {
    "train": "Train a policy by online imitation, or resume a run.",
    "evaluate": "Score a policy or a baseline.",
    "compare": "Set evaluations side by side, paired by episode.",
    "scene": "Report what navol understands of scene files, and draw them.",
    "identify": "Fit a robot's response to a log of its velocities.",
    "export": "Write a policy in another format.",
    "serve": "Hand out the policies of a run folder, or one file, over gRPC, and drive robots over HTTP.",
    "fetch": "Download a policy from a run or a server.",
    "doctor": "Check that this machine can train, and say what to fix.",
    "status": "Show how a run is doing.",
}


def main() -> NoReturn:
    command, *arguments = sys.argv[1:] or ["--help"]
    installed = [name for name in COMMANDS if find_spec(f"{__package__}.{name}")]  # navol-robot has only some.
    if command in ("-h", "--help"):
        listing = "".join(f"  {name:<10}{COMMANDS[name]}\n" for name in installed)
        print(f"usage: navol COMMAND [OPTIONS]\n\n{listing}\n`navol COMMAND --help` lists a command's options.")
        sys.exit(0)
    try:
        if command not in COMMANDS:
            raise NavolError(f"there is no command {command!r}; choose from {', '.join(installed)}")
        if command not in installed:
            raise NavolError(f"`navol {command}` needs all of navol, and only navol-robot is installed here")
        sys.exit(_load(command).main(arguments))
    except NavolError as error:
        warn(" ".join(["navol:", *str(error).split()]))
        sys.exit(1)
    except MemoryError as error:
        warn(f"navol: out of memory. {error}")
        sys.exit(1)
    except BrokenPipeError:  # As after `navol ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _load(command: str) -> ModuleType:
    """Imports make many objects that never become garbage. Searching those, now and at exit, takes seconds."""
    atexit.register(_skip_last_collection)
    gc.disable()
    try:
        return import_module(f"{__package__}.{command}")
    finally:
        gc.enable()


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # Triton 3.9 would print every object that is left as a leak.
        gc.freeze()
