"""A cache of USD files, each written once and then found by a digest of its content."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pxr import Sdf, Usd, UsdGeom, UsdPhysics, UsdShade

from navol.errors import NavolError
from navol.files import cache_folder, prune_cache

_CACHE_BYTES = 4 << 30
_KEPT_ANYWAY = 256
"""This many of the newest entries are never pruned, because another process may be about to load them."""
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def cached_usd(content: bytes, author: Callable[[Usd.Stage, Path], None]) -> Path:
    """Return the path of the cached USD file for the key `content`.

    If there is none, `author(stage, folder)` is called to write the prims under /Root, and their textures in `folder`.
    """
    cache = cache_folder("usd")
    entry = cache / hashlib.sha256(_SOURCE + content).hexdigest()[:32]
    try:
        if not (entry / "asset.usdc").is_file():
            with tempfile.TemporaryDirectory(prefix=".", dir=cache) as scratch:
                draft = Path(scratch) / "entry"
                draft.mkdir()
                _write(draft, author)
                with suppress(OSError):  # Another process wrote the same entry first.
                    draft.rename(entry)
            prune_cache(cache, _CACHE_BYTES, _KEPT_ANYWAY)
        os.utime(entry)
    except OSError as error:
        raise NavolError(f"cannot write in the cache {cache}: {error.strerror}") from error
    return entry / "asset.usdc"


def make_solid(shape: UsdGeom.Gprim, friction: float) -> None:
    """Make a shape collide, and hide it from cameras. With no friction, it slides on anything."""
    prim = shape.GetPrim()
    shape.CreatePurposeAttr(UsdGeom.Tokens.guide)
    UsdPhysics.CollisionAPI.Apply(prim)
    material = UsdShade.Material.Define(prim.GetStage(), f"/Root/Materials/{prim.GetName()}")
    grip = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    grip.CreateStaticFrictionAttr(friction)
    grip.CreateDynamicFrictionAttr(friction)
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, materialPurpose="physics")
    if friction == 0:  # By default PhysX would take the mean of the two frictions, and MuJoCo the greater.
        material.GetPrim().AddAppliedSchema("PhysxMaterialAPI")
        material.GetPrim().CreateAttribute("physxMaterial:frictionCombineMode", Sdf.ValueTypeNames.Token).Set("min")
        for name in ("mjc:priority", "mjc:condim"):
            prim.CreateAttribute(name, Sdf.ValueTypeNames.Int).Set(1)


def _write(folder: Path, author: Callable[[Usd.Stage, Path], None]) -> None:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/Root").GetPrim())
    author(stage, folder)
    stage.GetRootLayer().Export(str(folder / "asset.usdc"))
