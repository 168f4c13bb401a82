"""What a renderer would show of a USD stage at its start: instances and point instancers too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pxr import Usd, UsdGeom, UsdShade

from navol.arrays import Array, Floats
from navol.errors import require
from navol.scenes.readers.formats.contents import Part
from navol.scenes.readers.formats.mesh import copies
from navol.scenes.readers.formats.polygons import triangle_counts, triangulate
from navol.scenes.readers.formats.scene_file import ANIMATED, NO_UV, SceneFile
from navol.scenes.readers.formats.textures import as_repeating, colour_bytes, linear_to_bytes, transform_uv
from navol.scenes.readers.formats.usd_materials import Appearance, Materials
from navol.scenes.readers.formats.usd_shapes import Polygons, posed, read_polygons, refuse_clips
from navol.scenes.scene import check_triangle_count

_GREY = colour_bytes([0.7] * 3)
_UNDRAWN_PURPOSES = ("guide", "proxy")


class StageReader:
    def __init__(self, file: SceneFile, stage: Any) -> None:
        self._file, self._stage = file, stage
        starts = stage.GetRootLayer().HasStartTimeCode()
        self._time = Usd.TimeCode(stage.GetStartTimeCode()) if starts else Usd.TimeCode.EarliestTime()
        self._transforms = UsdGeom.XformCache(self._time)
        self._materials = Materials(file, self._time)

    def parts(self) -> list[Part]:
        """Return all visible geometry, in the stage's frame. The triangle limit is checked before instancing."""
        placed, count = [], 0
        for prim, to_instances in self._shown(self._stage.GetPseudoRoot(), "default"):
            if (polygons := read_polygons(self._file, prim, self._time)) is None or not len(polygons.points):
                continue
            self._check(prim, polygons)
            drawn = triangle_counts(np.delete(polygons.counts, polygons.holes)).sum()
            count += int(drawn) * (1 if to_instances is None else len(to_instances))
            check_triangle_count(count, self._file.path)
            points, anchor = posed(self._file, prim, polygons.points, self._time)
            matrices = self._to_stage(anchor)[None] if to_instances is None else self._to_stage(anchor) @ to_instances
            placed += [(part, matrices) for part in self._parts(prim, polygons._replace(points=points))]
        return [copies(part, matrices) for part, matrices in placed]

    def _shown(self, prim: Any, purpose: str) -> Iterator[tuple[Any, Floats | None]]:
        """Each shape, with the matrices (N, 4, 4) that take it from its place in the stage to its point instances.

        In USD they multiply row vectors. `purpose` is the inherited one, which a prim's own overrules.
        """
        if prim.HasAuthoredMetadata("clips"):
            refuse_clips(self._file, prim)
        if image := UsdGeom.Imageable(prim):
            if image.GetVisibilityAttr().Get(self._time) == "invisible":
                return
            if image.GetPurposeAttr().HasAuthoredValue():
                purpose = image.GetPurposeAttr().Get()
        if (movable := UsdGeom.Xformable(prim)) and movable.TransformMightBeTimeVarying():
            self._file.note(ANIMATED)
        if prim.IsA(UsdGeom.PointInstancer):
            yield from self._instances(UsdGeom.PointInstancer(prim), purpose)
            return
        if purpose not in _UNDRAWN_PURPOSES:
            if prim.GetTypeName() == "GenerativeProcedural":
                raise self._file.refusal(f"a GenerativeProcedural at {prim.GetPath()}", "export it as a polygon mesh")
            if prim.IsA(UsdGeom.Gprim):
                yield prim, None
        wanted = Usd.PrimIsActive & Usd.PrimIsLoaded
        # A point instancer's prototypes are often kept under an `over`, and are then not defined.
        if prim.IsDefined() and not prim.IsAbstract():
            wanted = wanted & Usd.PrimIsDefined & ~Usd.PrimIsAbstract
        for child in prim.GetFilteredChildren(Usd.TraverseInstanceProxies(wanted)):
            yield from self._shown(child, purpose)

    def _instances(self, instancer: Any, purpose: str) -> Iterator[tuple[Any, Floats]]:
        prim, time = instancer.GetPrim(), self._time
        kinds = np.array(instancer.GetProtoIndicesAttr().Get(time) or [])
        targets = instancer.GetPrototypesRel().GetTargets()
        prototypes = [self._stage.GetPrimAtPath(target) for target in targets]
        for prototype in prototypes:
            refuse_clips(self._file, prototype)
        places = instancer.ComputeInstanceTransformsAtTime(
            time, time, instancer.IncludeProtoXform, instancer.IgnoreMask
        )
        require(
            len(places) == len(kinds),
            f"{self._file.path}: {prim.GetPath()} is not a valid point instancer: export it again",
        )
        matrices = np.array(places).reshape(-1, 4, 4) @ self._to_stage(prim)
        shown = np.array(instancer.ComputeMaskAtTime(time) or [True] * len(kinds), bool)
        for kind, prototype in enumerate(prototypes):
            if not len(chosen := matrices[shown & (kinds == kind)]):
                continue
            if not prototype or prim.GetPath().HasPrefix(prototype.GetPath()):
                self._file.note("has point instances whose prototype is missing")
                continue
            outer = np.linalg.inv(self._to_stage(prototype.GetParent())) @ chosen
            for shape, inner in self._shown(prototype, purpose) if prototype.IsActive() else ():
                check_triangle_count(len(outer) * (1 if inner is None else len(inner)), self._file.path)
                yield shape, outer if inner is None else (inner[:, None] @ outer).reshape(-1, 4, 4)

    def _to_stage(self, prim: Any) -> Floats:
        return np.array(self._transforms.GetLocalToWorldTransform(prim))

    def _check(self, prim: Any, polygons: Polygons) -> None:
        points, counts, indices, holes = polygons
        valid = counts.min(initial=0) >= 0 and (counts.sum() == len(indices) or not len(counts))
        for chosen, among in ((indices, points), (holes, counts)):
            valid = valid and ((chosen >= 0) & (chosen < len(among))).all()
        require(valid, f"{self._file.path}: {prim.GetPath()} is not a valid mesh: export it again")

    def _parts(self, prim: Any, polygons: Polygons) -> Iterator[Part]:
        """Yield one part for each of a shape's materials, in the shape's own frame."""
        points, counts, indices, holes = polygons
        corners = triangulate(points[indices], counts)
        if prim.IsA(UsdGeom.PointBased) and UsdGeom.Gprim(prim).GetOrientationAttr().Get() == "leftHanded":
            corners = corners[:, ::-1]
        faces = np.arange(len(counts)).repeat(triangle_counts(counts))
        subsets = UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()
        owners = np.zeros(len(counts), int)
        for number, subset in enumerate(subsets, 1):
            if subset.GetElementTypeAttr().Get() == "face":
                owners[np.array(subset.GetIndicesAttr().Get(self._time) or [], int)] = number
        owners[holes] = -1
        for number, owner in enumerate([prim, *(subset.GetPrim() for subset in subsets)]):
            if (chosen := owners[faces] == number).any():
                rows = slice(None) if chosen.all() else chosen  # A slice copies nothing.
                primvars = _Primvars(prim, self._time, corners[rows], faces[rows], indices)
                yield _painted(self._file, points[indices[corners[rows]]], self._materials.bound_to(owner), primvars)


class _Primvars:
    """Values at the corners (F, 3) of some of a shape's triangles, which are cut from the polygons `faces` (F,)."""

    def __init__(self, prim: Any, time: Any, corners: Array, faces: Array, indices: Array) -> None:
        self._api, self._time = UsdGeom.PrimvarsAPI(prim), time
        self._corners = corners
        self._faces = faces
        self._indices = indices

    def named(self, name: str | None, width: int) -> Floats | None:
        """Values that broadcast to (F, 3, width), or None if there is no such primvar or it does not fit the shape."""
        primvar = name and self._api.FindPrimvarWithInheritance(name)
        if not primvar or not primvar.GetTypeName().isArray:
            return None
        values = np.array(primvar.ComputeFlattened(self._time) or [])
        match primvar.GetInterpolation():
            case "constant":
                where = np.zeros((1, 1), int)
            case "uniform":
                where = self._faces[:, None]
            case "faceVarying":
                where = self._corners
            case _:
                where = self._indices[self._corners]
        if values.ndim != 2 or values.shape[1] < width or where.max() >= len(values):
            return None
        return values[where, :width]

    def usual_uv(self) -> Floats | None:
        pairs = ("texCoord2f[]", "float2[]")
        names = [var.GetPrimvarName() for var in self._api.GetPrimvarsWithValues() if str(var.GetTypeName()) in pairs]
        return self.named("st" if "st" in names or not names else names[0], 2)


def _painted(file: SceneFile, triangles: Floats, appearance: Appearance, primvars: _Primvars) -> Part:
    return _coloured(file, triangles, appearance, primvars)._replace(opacity=appearance.opacity)


def _coloured(file: SceneFile, triangles: Floats, appearance: Appearance, primvars: _Primvars) -> Part:
    if appearance.colour is None:
        tints = primvars.named(appearance.primvar or "displayColor", 3)
        return Part(triangles, _GREY if tints is None else linear_to_bytes(tints))
    colour = linear_to_bytes(appearance.colour)
    if not appearance.picture:
        return Part(triangles, colour)
    if (uv := primvars.named(appearance.primvar, 2)) is None and (uv := primvars.usual_uv()) is None:
        file.note(NO_UV)
        return Part(triangles, colour)
    for transform in appearance.transforms:
        uv = transform_uv(uv, *transform)
    uv = np.broadcast_to(uv, (len(triangles), 3, 2))
    return Part(triangles, colour, *as_repeating(uv, appearance.picture, appearance.wraps))
