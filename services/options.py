"""Types of options that several commands and the training settings share."""

from typing import Literal

import tyro

Device = Literal["auto", "cpu", "cuda"]
Flat = tyro.conf.arg(name="")
"""Puts a group's options on the command line without the group's name before them."""
