"""USD stages, through OpenUSD: references, payloads, variants, instances and point instancers.

Nothing remote is ever handed to the asset resolver, which in an Isaac environment would download it.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from navol.arrays import Array, Floats
from navol.errors import NavolError, require
from navol.scenes.contents import Contents, Part
from navol.scenes.polygons import triangulate
from navol.scenes.scene import check_triangle_count

with suppress(ImportError):
    from pxr import Ar, Sdf, Tf, Usd, UsdGeom, UsdShade, UsdUtils

_NOT_A_FILE = re.compile(r"[A-Za-z][\w+.-]+:|`")
"""A URL, or an expression that may become one."""
_COLOUR_INPUTS = ("diffuseColor", "diffuse_texture", "BaseColor_Tex", "diffuse_color_constant", "BaseColor_Color")
"""Those of UsdPreviewSurface, of OmniPBR, and of materials exported from Unreal."""
_GREY = np.full(3, 0.7)


def usd_layers(path: Path) -> list[Path]:
    """The files that a stage may draw on, whether they exist or not. Nothing is composed."""
    return _files(_open_layers(path))


def read_usd_file(path: Path, skip_missing: bool, used: list[Path]) -> Contents:
    """What a renderer would show at the start. The other files that are looked for are added to `used`."""
    layers = _open_layers(path)
    used += _files(layers)
    root, faults = layers[str(path.absolute())], []
    _quiet = UsdUtils.CoalescingDiagnosticDelegate()  # While it lives, OpenUSD prints no warnings of its own.
    try:
        for layer in filter(None, layers.values()):
            for asset in filter(_NOT_A_FILE.match, layer.GetCompositionAssetDependencies()):
                faults.append(f"{asset} is remote, and navol downloads nothing")
                if skip_missing:
                    layer.UpdateCompositionAssetDependency(asset, "")  # In memory only.
        if skip_missing or not faults:
            stage = Usd.Stage.Open(root)
            faults = [str(fault).strip().splitlines()[0] for fault in stage.GetCompositionErrors()]
        require(
            skip_missing or not faults,
            f"{path} is not whole ({'; '.join(faults[:3])}): put the layers beside it, or give --skip-missing",
        )
        parts = _Reader(path, used).parts(stage.GetPseudoRoot())
    except (Tf.ErrorException, IndexError, ValueError) as error:
        raise NavolError(f"cannot read {path} as a USD file: {_reason(error)}") from error
    require(parts, f"{path} holds no triangles")
    declared = root.pseudoRoot
    up, unit = (declared.GetInfo(key) if declared.HasInfo(key) else None for key in ("upAxis", "metersPerUnit"))
    return Contents(parts, up.lower() if up in ("Y", "Z") else None, unit)


def _open_layers(path: Path) -> dict[str, Any]:
    """By name, every local layer that can be reached from a file: None for one that is missing."""
    require("Usd" in globals(), f"reading {path} needs OpenUSD: install navol with the extra `usd`")
    layers: dict[str, Any] = {}
    pending = [root := str(path.absolute())]
    while pending:
        if (name := pending.pop()) in layers:
            continue
        try:
            layer = layers[name] = Sdf.Layer.FindOrOpen(name)
        except Tf.ErrorException as error:
            raise NavolError(f"cannot read {name} as a USD file: {_reason(error)}") from error
        assets = layer.GetCompositionAssetDependencies() if layer else ()
        pending += [_beside(layer, asset) for asset in assets if asset and not _NOT_A_FILE.match(asset)]
    require(layers[root], f"cannot read {path} as a USD file")
    return layers


def _files(layers: dict[str, Any]) -> list[Path]:
    return sorted({Path(Ar.SplitPackageRelativePathOuter(name)[0]) for name in layers})


class _Reader:
    def __init__(self, path: Path, used: list[Path]) -> None:
        self._path, self._used, self._time = path, used, Usd.TimeCode.EarliestTime()
        self._transforms = UsdGeom.XformCache(self._time)
        self._picture, self._look = cache(self._read_picture), cache(self._read_look)

    def parts(self, root: Any) -> list[Part]:
        """All that is shown under a prim, in the stage's frame. It is counted before its instances are made."""
        placed, count = [], 0
        for prim, matrices in self._shown(root):
            for part in self._shape(prim):
                placed.append((part, matrices))
                check_triangle_count(count := count + len(part.triangles) * len(matrices), self._path)
        return [_copies(part, matrices) for part, matrices in placed if len(part.triangles) and len(matrices)]

    def _shown(self, root: Any) -> Iterator[tuple[Any, Floats]]:
        """Each shape with the matrices (N, 4, 4) of its copies. In USD they multiply row vectors."""
        # A point instancer's prototypes are often kept under an `over`, which is not defined.
        present = Usd.PrimIsActive & Usd.PrimIsLoaded
        wanted = present & Usd.PrimIsDefined & ~Usd.PrimIsAbstract if root.IsPseudoRoot() else present
        prims = iter(Usd.PrimRange(root, Usd.TraverseInstanceProxies(wanted)))
        for prim in prims:
            # Before any value is asked for, which would open the clips wherever they are.
            require(not prim.HasAuthoredMetadata("clips"), f"{self._path} uses value clips: flatten it with usdcat")
            image = UsdGeom.Imageable(prim)
            if image and (
                image.GetVisibilityAttr().Get(self._time) == "invisible"
                or image.GetPurposeAttr().Get() in ("guide", "proxy")
            ):
                prims.PruneChildren()
            elif prim.IsA(UsdGeom.PointInstancer):
                prims.PruneChildren()
                yield from self._instances(UsdGeom.PointInstancer(prim))
            elif prim.IsA(UsdGeom.Gprim):
                yield prim, self._to_stage(prim)[None]

    def _instances(self, instancer: Any) -> Iterator[tuple[Any, Floats]]:
        prim, time = instancer.GetPrim(), self._time
        places = instancer.ComputeInstanceTransformsAtTime(
            time, time, instancer.IncludeProtoXform, instancer.IgnoreMask
        )
        matrices = np.array(places).reshape(-1, 4, 4) @ self._to_stage(prim)
        kinds = np.array(instancer.GetProtoIndicesAttr().Get(time) or [])
        shown = np.array(instancer.ComputeMaskAtTime(time) or [True] * len(kinds), bool)
        for kind, target in enumerate(instancer.GetPrototypesRel().GetTargets()):
            if (prototype := prim.GetStage().GetPrimAtPath(target)) and not prim.GetPath().HasPrefix(target):
                copies = np.linalg.inv(self._to_stage(prototype.GetParent())) @ matrices[shown & (kinds == kind)]
                for shape, inner in self._shown(prototype):
                    check_triangle_count(len(inner) * len(copies), self._path)
                    yield shape, (inner[:, None] @ copies).reshape(-1, 4, 4)

    def _to_stage(self, prim: Any) -> Floats:
        return np.array(self._transforms.GetLocalToWorldTransform(prim))

    def _shape(self, prim: Any) -> Iterator[Part]:
        """A part for each of a shape's materials, in its own frame."""
        points, counts, indices = self._polygons(prim)
        if not len(counts):
            return
        valid = counts.min() >= 0 and counts.sum() == len(indices) and ((indices >= 0) & (indices < len(points))).all()
        require(valid, f"{self._path}: {prim.GetPath()} is not a valid mesh")
        corners = triangulate(points[indices], counts)
        if UsdGeom.Gprim(prim).GetOrientationAttr().Get() == "leftHanded":
            corners = corners[:, ::-1]
        faces = np.arange(len(counts)).repeat((counts - 2).clip(0))
        # Where a primvar's values lie for each corner of each triangle, by its interpolation.
        places = {"faceVarying": corners, "uniform": faces[:, None].repeat(3, 1), "constant": 0 * corners}

        def at_corners(primvar: Any) -> Floats | None:
            values = np.array(primvar.ComputeFlattened(self._time) or []) if primvar else np.empty(0)
            where = places.get(primvar.GetInterpolation(), indices[corners]) if len(values) else None
            return values[where] if where is not None and where.max(initial=0) < len(values) else None

        primvars = UsdGeom.PrimvarsAPI(prim)
        tints = at_corners(primvars.FindPrimvarWithInheritance("displayColor"))
        pairs = (
            var for var in primvars.GetPrimvarsWithValues() if str(var.GetTypeName()) in ("texCoord2f[]", "float2[]")
        )
        uv = at_corners(min(pairs, key=lambda var: var.GetPrimvarName() != "st", default=None))
        subsets = UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()
        owners = np.zeros(len(counts), int)
        for number, subset in enumerate(subsets, 1):
            owners[np.array(subset.GetIndicesAttr().Get(self._time) or [], int)] = number
        for number, owner in enumerate([prim, *(subset.GetPrim() for subset in subsets)]):
            chosen = owners[faces] == number
            colour, picture = self._look(UsdShade.MaterialBindingAPI(owner).ComputeBoundMaterial()[0].GetPrim())
            if colour is None:
                colour = _GREY if tints is None else tints[chosen]
            colours = (255 * colour.clip(0, 1)).round().astype(np.uint8)
            yield Part(points[indices[corners[chosen]]], colours, None if uv is None else uv[chosen], picture)

    def _polygons(self, prim: Any) -> tuple[Floats, Array, Array]:
        """Points, the number of corners in each face, and the point at each corner."""

        def value(name: str) -> Any:
            return prim.GetAttribute(name).Get(self._time)

        match prim.GetTypeName().removesuffix("_1"):
            case "Mesh":
                points, counts, indices = (
                    value(name) or [] for name in ("points", "faceVertexCounts", "faceVertexIndices")
                )
                return np.array(points, float), np.array(counts if len(points) else [], int), np.array(indices, int)
            case "Cube":
                solid = trimesh.creation.box([value("size")] * 3)
            case "Sphere":
                solid = trimesh.creation.icosphere(2, value("radius"))
            case "Cylinder":
                solid = trimesh.creation.cylinder(value("radius") or value("radiusBottom"), value("height"), 24)
            case "Capsule":
                solid = trimesh.creation.capsule(value("height"), value("radius") or value("radiusBottom"), [12, 12])
            case "Cone":
                solid = trimesh.creation.cone(value("radius"), value("height"), 24)
            case "Plane":
                sides = [value("width"), value("length")]
                solid = trimesh.creation.box([*(sides if value("axis") == "Z" else sides[::-1]), 0])
            case _:
                return np.empty((0, 3)), np.empty(0, int), np.empty(0, int)
        centred = np.asarray(solid.vertices - solid.bounds.mean(0))
        turned = np.roll(centred, {"X": 1, "Y": 2}.get(value("axis"), 0), axis=1)
        return turned, np.full(len(solid.faces), 3), np.asarray(solid.faces).ravel()

    def _read_look(self, material: Any) -> tuple[Floats | None, bytes | None]:
        """A material's colour and texture."""
        shaders = map(UsdShade.Shader, Usd.PrimRange(material, Usd.TraverseInstanceProxies()) if material else ())
        inputs = [shader.GetInput(name) for shader in shaders if shader for name in _COLOUR_INPUTS]
        for given in filter(None, inputs):
            for source in given.GetValueProducingAttributes():
                if UsdShade.Output.IsOutput(source):
                    file = UsdShade.Shader(source.GetPrim()).GetInput("file")
                    source = next(iter(file.GetValueProducingAttributes()), None) if file else None
                if source and source.GetTypeName() != Sdf.ValueTypeNames.Asset:
                    return np.resize(np.array(source.Get(self._time), float), 3), None
                # From the layer itself: asking the attribute would have the resolver look the asset up.
                for spec in source.GetPropertyStack(Usd.TimeCode.Default()) if source else ():
                    asset = getattr(spec.default, "path", "")
                    if (
                        asset
                        and not _NOT_A_FILE.match(asset)
                        and (picture := self._picture(_beside(spec.layer, asset)))
                    ):
                        return np.ones(3), picture
        return None, None

    def _read_picture(self, asset: str) -> bytes | None:
        file, inner = Ar.SplitPackageRelativePathOuter(asset)
        self._used.append(Path(file))
        with suppress(OSError, KeyError, zipfile.BadZipFile):
            return zipfile.Path(file, inner).read_bytes() if inner else Path(file).read_bytes()
        return None


def _beside(layer: Any, asset: str) -> str:
    """Where a layer's asset lies. A bare name is tied to the layer's folder, so that no search path is tried."""
    return Sdf.ComputeAssetPathRelativeToLayer(layer, asset if asset.startswith(("/", "./", "../")) else f"./{asset}")


def _copies(part: Part, matrices: Floats) -> Part:
    triangles = part.triangles[None] @ matrices[:, None, :3, :3] + matrices[:, None, None, 3, :3]
    colours = np.broadcast_to(part.colours, triangles.shape).reshape(-1, 3, 3)
    uv = None if part.uv is None else np.tile(part.uv, (len(matrices), 1, 1))
    return Part(triangles.reshape(-1, 3, 3), colours, uv, part.picture)


def _reason(error: Exception) -> str:
    """OpenUSD's errors begin with the place in its own source."""
    return re.sub(r"Error in '.*?' at line \d+ in file \S+ : ", "", " ".join(str(error).split()))
