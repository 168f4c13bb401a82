"""The files of NavDP and NavOL: a flat dictionary of tensors, written by `torch.save`."""

import os
import pickle
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import torch

from navol.arrays import Rows
from navol.errors import NavolError, require
from navol.policy import noise_schedule
from navol.policy.navdp.settings import NavdpSettings
from navol.robot.settings import PRESETS
from navol.settings import plain

_TEMPLATE, _FIRST_LAYER = "decoder_layer.", "decoder.layers.0."
"""The authors' network keeps the layer that it copied its decoder from, and never runs it."""
_SIZES = ("width", "trunk_layers", "layers", "image_size", "memory_frames")


def read(path: Path) -> tuple[dict[str, Any], Rows]:
    """The description that such a file implies, and its arrays, which are read from disk as they are used."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise NavolError(f"{path} is damaged, or holds more than tensors and is not safe to load") from error
    except Exception as error:  # What a damaged archive raises depends on where the damage is.
        raise NavolError(f"{path} is not a file of NavDP or NavOL, or is damaged: {error}") from error
    require(isinstance(content, dict), f"{path} holds no dictionary of tensors, as a file of NavDP or NavOL does")
    # What is no tensor is kept as an empty one, so that it is reported with the other keys that do not fit.
    weights = {
        str(name): (value if isinstance(value, torch.Tensor) else torch.empty(0)).detach().float().numpy()
        for name, value in content.items()
        if not str(name).startswith(_TEMPLATE)
    }
    all_goals = any(name.startswith(("image_encoder.", "pixel_encoder.")) for name in weights)
    settings = NavdpSettings(train_compressor=False, all_goals=all_goals)
    return {"model": "navdp", "settings": plain(settings), "robot": plain(PRESETS["dingo"])}, weights


def write(description: dict[str, Any], weights: Rows, file: BinaryIO, comment: str = "") -> None:
    require(description["model"] == "navdp", f"a {description['model']} policy cannot be written in NavDP's layout")
    usual = plain(NavdpSettings())
    resized = [name for name in _SIZES if description["settings"].get(name, usual[name]) != usual[name]]
    require(not resized, f"NavDP's layout has only the published sizes, and this policy has other {', '.join(resized)}")
    weights = {name: array for name, array in weights.items() if not name.startswith(noise_schedule.PREFIX)}
    first = {name: array for name, array in weights.items() if name.startswith(_FIRST_LAYER)}
    template = {name.replace(_FIRST_LAYER, _TEMPLATE): array for name, array in first.items()}
    torch.save({name: torch.tensor(array) for name, array in (weights | template).items()}, file)
    # The authors' code takes no further key, so the comment is the zip archive's. That ends with its length.
    file.seek(-2, os.SEEK_END)
    file.write(len(comment).to_bytes(2, "little") + comment.encode("ascii"))
