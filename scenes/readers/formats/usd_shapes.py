"""The polygons of each kind of USD shape."""

from typing import Any, NamedTuple

import numpy as np
import trimesh
from pxr import Sdf, Usd, UsdGeom, UsdSkel, Vt

from navol.arrays import Array, Floats
from navol.errors import require
from navol.scenes.readers.formats.scene_file import LINES_OR_POINTS, SceneFile

_SIDES = 24
"""The number of sides of the polygon that approximates a circle."""


class Polygons(NamedTuple):
    points: Floats
    counts: Array
    """The number of corners in each face."""
    indices: Array
    """The point at each corner."""
    holes: Array = np.empty(0, int)
    """The faces that are not drawn."""


def read_polygons(file: SceneFile, prim: Any, time: Any) -> Polygons | None:
    """Return a shape's polygons in its own frame. For a kind of shape with no surface, add a note and return None."""

    def array(name: str, dtype: type) -> Array:
        return np.array(prim.GetAttribute(name).Get(time) or [], dtype)

    if prim.IsA(UsdGeom.Mesh):
        scheme = prim.GetAttribute("subdivisionScheme")
        if scheme.HasAuthoredValue() and scheme.Get() in ("catmullClark", "loop"):
            file.note("has subdivision surfaces, which are read as their control meshes")
        counts, indices = array("faceVertexCounts", int), array("faceVertexIndices", int)
        return Polygons(array("points", float), counts, indices, array("holeIndices", int))
    if prim.GetTypeName() == "TetMesh":
        faces = array("surfaceFaceVertexIndices", int)
        if not len(faces):
            faces = np.array(UsdGeom.TetMesh.ComputeSurfaceFaces(UsdGeom.TetMesh(prim), time), int)
        return Polygons(array("points", float), np.full(len(faces), 3), faces.ravel())
    if prim.IsA(UsdGeom.NurbsPatch):
        raise file.refusal(f"a NurbsPatch at {prim.GetPath()}", "export it as a polygon mesh")
    if (solid := _solid(prim, time)) is None:
        is_thin = prim.IsA(UsdGeom.Curves) or prim.IsA(UsdGeom.Points)
        file.note(LINES_OR_POINTS if is_thin else f"has prims of the type {prim.GetTypeName()}, which are left out")
        return None
    axis = prim.GetAttribute("axis").Get(time) if prim.HasAttribute("axis") else "Z"
    turned = np.roll(np.asarray(solid.vertices), {"X": 1, "Y": 2}.get(axis, 0), axis=1)
    return Polygons(turned, np.full(len(solid.faces), 3), np.asarray(solid.faces).ravel())


def _solid(prim: Any, time: Any) -> trimesh.Trimesh | None:
    """Return the mesh of a built-in shape, such as a Cube or a Cylinder, around the z axis. None for other prims."""

    def value(name: str) -> Any:
        return prim.GetAttribute(name).Get(time)

    kind = prim.GetTypeName()
    radius = "radiusBottom" if kind.endswith("_1") else "radius"
    match kind:
        case "Cylinder_1" | "Capsule_1" if value("radiusBottom") != value("radiusTop"):
            return _tapered(value("radiusBottom"), value("radiusTop"), value("height"), kind == "Capsule_1")
        case "Cube":
            solid = trimesh.creation.box([value("size")] * 3)
        case "Sphere":
            solid = trimesh.creation.icosphere(2, value(radius))
        case "Cylinder" | "Cylinder_1":
            solid = trimesh.creation.cylinder(value(radius), value("height"), _SIDES)
        case "Capsule" | "Capsule_1":
            solid = trimesh.creation.capsule(value("height"), value(radius), [_SIDES // 2] * 2)
        case "Cone":
            solid = trimesh.creation.cone(value(radius), value("height"), _SIDES)
        case "Plane":
            sides = [value("width"), value("length")]
            solid = trimesh.creation.box([*(sides if value("axis") == "Z" else sides[::-1]), 0])
        case _:
            return None
    if len(solid.faces):
        solid.vertices = solid.vertices - solid.bounds.mean(0)
    return solid


def _tapered(bottom: float, top: float, height: float, rounded: bool) -> trimesh.Trimesh:
    """The hull of two discs, or of two spheres."""
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    disc = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_SIDES)])
    end, lift = np.asarray(trimesh.creation.icosphere(2).vertices) if rounded else disc, np.array([0, 0, height / 2])
    return trimesh.convex.convex_hull(np.vstack([bottom * end - lift, top * end + lift]))


def posed(file: SceneFile, prim: Any, points: Floats, time: Any) -> tuple[Floats, Any]:
    """The points after UsdSkel's blend shapes and skinning, and the prim in whose frame they then are."""
    if not (root := UsdSkel.Root.Find(prim)) or not (skeleton := UsdSkel.BindingAPI(prim).GetInheritedSkeleton()):
        return points, prim
    for source in (skeleton.GetPrim(), UsdSkel.BindingAPI(skeleton).GetInheritedAnimationSource()):
        refuse_clips(file, source)
    cache = UsdSkel.Cache()
    cache.Populate(root, Usd.TraverseInstanceProxies(Usd.PrimAllPrimsPredicate))
    pose, skin = cache.GetSkelQuery(skeleton), cache.GetSkinningQuery(prim)
    if not skin:
        return points, prim
    moved = Vt.Vec3fArray.FromNumpy(points)
    invalid = f"{file.path}: the skeleton or the weights of {prim.GetPath()} are not valid: export it without its rig"
    animation = pose.GetAnimQuery()
    if skin.HasBlendShapes() and animation and (weights := animation.ComputeBlendShapeWeights(time)):
        shapes = UsdSkel.BlendShapeQuery(UsdSkel.BindingAPI(prim))
        mixture = shapes.ComputeSubShapeWeights(skin.GetBlendShapeMapper().Remap(weights))
        offsets = shapes.ComputeBlendShapePointIndices(), shapes.ComputeSubShapePointOffsets()
        require(shapes.ComputeDeformedPoints(*mixture, *offsets, moved), invalid)
    if not skin.HasJointInfluences():
        return np.array(moved, float), prim
    matrices = pose.ComputeSkinningTransforms(time)
    require(matrices and skin.ComputeSkinnedPoints(matrices, moved, time), invalid)
    return np.array(moved, float), skeleton.GetPrim()


def refuse_clips(file: SceneFile, prim: Any) -> None:
    """Raise NavolError if a prim or one of its ancestors uses value clips.

    Call this before reading any value of the prim, since that would open its clips, even remote ones.
    """
    while prim and prim.GetPath() != Sdf.Path.absoluteRootPath:
        if prim.HasAuthoredMetadata("clips"):
            raise file.refusal("value clips", "flatten it with usdcat")
        prim = prim.GetParent()
