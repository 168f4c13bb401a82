"""USD files, through OpenUSD, which is an optional dependency."""

from contextlib import suppress
from pathlib import Path

from navol.errors import NavolError, require
from navol.scenes.readers.formats.contents import Contents
from navol.scenes.readers.formats.scene_file import SceneFile

with suppress(ImportError):
    from pxr import Tf, UsdUtils

    from navol.scenes.readers.formats.usd_layers import compose, layer_files, open_layers, reason
    from navol.scenes.readers.formats.usd_stage import StageReader


def usd_layers(path: Path) -> list[Path]:
    """The files that a stage may draw on, whether they exist or not. Nothing is composed."""
    _require_openusd(path)
    return layer_files(open_layers(path))


def read_usd_file(path: Path, skip_missing: bool, used: list[Path]) -> Contents:
    """Read what a renderer would show at the start time. Other files that are looked for are appended to `used`."""
    _require_openusd(path)
    file, layers = SceneFile(path, used), open_layers(path)
    used += layer_files(layers)
    _quiet = UsdUtils.CoalescingDiagnosticDelegate()  # While it lives, OpenUSD prints no warnings of its own.
    try:
        stage = compose(file, layers, skip_missing)
        parts = StageReader(file, stage).parts()
    except (Tf.ErrorException, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise NavolError(f"cannot read {path} as a USD file ({reason(error)}): export it again") from error
    declared = stage.GetRootLayer().pseudoRoot
    up, unit = (declared.GetInfo(key) if declared.HasInfo(key) else None for key in ("upAxis", "metersPerUnit"))
    return Contents(file.with_triangles(parts), up.lower() if up in ("Y", "Z") else None, unit, file.notes)


def _require_openusd(path: Path) -> None:
    require("Tf" in globals(), f"reading {path} needs OpenUSD: install navol with the extra `usd`")
