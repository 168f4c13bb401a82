"""The layers of a USD stage.

Nothing remote is ever handed to the asset resolver, which in an Isaac environment would download it.
"""

import re
from pathlib import Path
from typing import Any

from pxr import Ar, Sdf, Tf, Usd

from navol.errors import NavolError, require
from navol.scenes.readers.formats.scene_file import SceneFile

NOT_A_FILE = re.compile(r"[A-Za-z][\w+.-]+:|`")
"""A URL, or an expression that may become one."""


def open_layers(path: Path) -> dict[str, Any]:
    """By name, every local layer that can be reached from a file: None for one that is missing."""
    layers: dict[str, Any] = {}
    pending = [root := str(path.absolute())]
    while pending:
        if (name := pending.pop()) in layers:
            continue
        try:
            layer = layers[name] = Sdf.Layer.FindOrOpen(name)
        except Tf.ErrorException as error:
            raise NavolError(f"cannot read {name} as a USD file: {reason(error)}") from error
        assets = layer.GetCompositionAssetDependencies() if layer else ()
        pending += [beside(layer, asset) for asset in assets if asset and not NOT_A_FILE.match(asset)]
    require(layers[root], f"cannot read {path} as a USD file")
    return layers


def layer_files(layers: dict[str, Any]) -> list[Path]:
    return sorted({Path(Ar.SplitPackageRelativePathOuter(name)[0]) for name in layers})


def compose(file: SceneFile, layers: dict[str, Any], skip_missing: bool) -> Any:
    """The stage of the layers that `open_layers` found."""
    path, faults = file.path, []
    for layer in filter(None, layers.values()):
        for asset in filter(NOT_A_FILE.match, layer.GetCompositionAssetDependencies()):
            faults.append(f"{asset} is remote, and navol downloads nothing")
            if skip_missing:
                layer.UpdateCompositionAssetDependency(asset, "")  # In memory only.
    if skip_missing or not faults:
        stage = Usd.Stage.Open(layers[str(path.absolute())])
        faults += [str(fault).strip().splitlines()[0] for fault in stage.GetCompositionErrors()]
    require(
        skip_missing or not faults,
        f"{path} is not whole ({'; '.join(faults[:3])}): put the layers beside it, or give --skip-missing",
    )
    if faults:
        file.note("is read without the layers that are missing or remote")
    return stage


def beside(layer: Any, asset: str) -> str:
    """Return the path of a layer's asset. A bare name is taken from the layer's folder, so no search path is tried."""
    return Sdf.ComputeAssetPathRelativeToLayer(layer, asset if asset.startswith(("/", "./", "../")) else f"./{asset}")


def reason(error: Exception) -> str:
    """Return the message of an OpenUSD error, without the location in OpenUSD's source that it begins with."""
    return re.sub(r"Error in '.*?' at line \d+ in file \S+ : ", "", " ".join(str(error).split()))
