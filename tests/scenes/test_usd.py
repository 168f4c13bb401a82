import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import navol, with_startup_code

from navol.errors import NavolError
from navol.grid import sample
from navol.scenes.floor import Floor
from navol.scenes.readers.files import Reading, find_scenes, read_scene
from navol.scenes.readers.formats.contents import assemble
from navol.scenes.readers.formats.usd_file import read_usd_file
from navol.scenes.scene import GLASS, area_vectors
from navol.types import Footprint

UsdUtils = pytest.importorskip("pxr.UsdUtils")

GROUND = 'def Plane "ground" {\n double width = 20\n double length = 16\n}\n'
CRATE = """def Xform "crate" {
  def Cube "body" {
    double size = 1
    double3 xformOp:translate = (0, 0, 0.5)
    uniform token[] xformOpOrder = ["xformOp:translate"]
  }
}
"""
WALL = """def Mesh "wall" (apiSchemas = ["MaterialBindingAPI"]) {
  point3f[] points = [(-9,0,0), (-1,0,0), (-1,0,2), (1,0,2), (1,0,0), (9,0,0), (9,0,3), (-9,0,3)]
  int[] faceVertexCounts = [8]
  int[] faceVertexIndices = [0, 1, 2, 3, 4, 5, 6, 7]
  texCoord2f[] primvars:st = [(0,0), (1,0), (1,1), (0,1), (0,0), (1,0), (1,1), (0,1)] (interpolation = "vertex")
  rel material:binding = </paint>
}
def Material "paint" {
  def Shader "surface" {
    color3f inputs:diffuseColor.connect = </paint/picture.outputs:rgb>
  }
  def Shader "picture" {
    asset inputs:file = @PICTURE@
    float3 outputs:rgb
  }
}
"""


def write(path, body, header='upAxis = "Z"\nmetersPerUnit = 1'):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#usda 1.0\n(\n{header}\n)\n{body}")
    return path


def placed(name, x, y, metadata="", more="", kind="Xform"):
    move = f'double3 xformOp:translate = ({x}, {y}, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]'
    return f'def {kind} "{name}" (\n{metadata}\n) {{\n{move}\n{more}\n}}\n'


def clearances(scene, *points):
    grid = Floor(scene, Footprint()).clearance
    return [sample(grid, float(x), float(y)) for x, y in points]


def test_references_payloads_and_instances_are_placed_and_what_is_hidden_is_not(tmp_path):
    write(tmp_path / "props/crate.usda", CRATE, 'defaultPrim = "crate"')
    crate = "@./props/crate.usda@"
    many = f"""int[] protoIndices = [0, 0, 0]
        point3f[] positions = [(-4, 0, 0), (0, 0, 0), (4, 0, 0)]
        int64[] invisibleIds = [2]
        rel prototypes = </many/kinds/crate>
        over "kinds" {{
          def "crate" (references = {crate}) {{}}
        }}"""
    body = [
        placed("referred", -4, 4, f"references = {crate}"),
        placed("instance", 0, 4, f"references = {crate}\ninstanceable = true"),
        placed("loaded", 4, 4, f"payload = {crate}"),
        placed("many", 0, -4, more=many, kind="PointInstancer"),
        placed("hidden", -4, 0, f"references = {crate}", 'token visibility = "invisible"'),
        placed("guide", 0, 0, f"references = {crate}", 'uniform token purpose = "guide"'),
        placed("log", 4, 0, more='uniform token axis = "X"\ndouble radius = 0.5\ndouble height = 3', kind="Cylinder"),
    ]
    write(tmp_path / "hall.usda", GROUND + "".join(body))
    assert [source.name for source in find_scenes([tmp_path])] == ["hall"]
    scene = read_scene(tmp_path)
    beside = [(-3, 4), (1, 4), (5, 4), (-3, -4), (1, -4), (6, 0), (4, 1)]
    assert clearances(scene, *beside) == pytest.approx([0.5] * 7, abs=0.02)
    assert min(clearances(scene, (4, -4), (-4, 0), (0, 0))) > 2


def test_the_declared_unit_and_up_axis_are_applied(tmp_path):
    body = 'def Plane "p" {\ndouble width = 900\ndouble length = 900\nuniform token axis = "Y"\n}\n'
    body += 'def Cube "c" {\ndouble size = 100\ndouble3 xformOp:translate = (200, 50, 300)\n'
    body += 'uniform token[] xformOpOrder = ["xformOp:translate"]\n}'
    scene = read_scene(write(tmp_path / "a.usda", body, 'upAxis = "Y"\nmetersPerUnit = 0.01'))
    assert clearances(scene, (1, -3)) == [pytest.approx(0.5, abs=0.01)]


def test_a_wall_of_one_polygon_keeps_its_doorway_and_its_texture_in_a_package_too(tmp_path):
    Image.new("RGB", (2, 2), (9, 80, 200)).save(tmp_path / "blue.png")
    file = write(tmp_path / "wall.usda", GROUND + WALL.replace("PICTURE", "blue.png"))
    assert UsdUtils.CreateNewUsdzPackage(str(file), str(tmp_path / "packed.usdz"))
    for scene in map(read_scene, (file, tmp_path / "packed.usdz")):
        assert clearances(scene, (0, 0), (4, 0.5)) == pytest.approx([1, 0.5], abs=0.03)
        assert (scene.texture_of >= 0).sum() == 6 and (scene.textures[0] == [9, 80, 200]).all()


def test_a_missing_layer_is_refused_and_read_once_it_is_there(tmp_path):
    file = write(tmp_path / "a.usda", GROUND + CRATE + placed("far", 4, 0, "references = @parts/b.usda@</crate>"))
    with pytest.raises(NavolError, match=r"b\.usda.*--skip-missing"):
        read_scene(file)
    assert clearances(read_scene(file, Reading(skip_missing=True)), (5, 0))[0] > 4
    write(tmp_path / "parts/b.usda", CRATE)
    assert clearances(read_scene(file, Reading(skip_missing=True)), (5, 0))[0] < 1


def test_no_remote_layer_is_ever_opened(tmp_path):
    """OpenUSD logs each layer that it tries to open. With Isaac's resolver, a remote one would be downloaded."""
    write(tmp_path / "b.usda", placed("sky", 0, 0, "references = @https://assets.invalid/sky.usd@"))
    body = GROUND + WALL.replace("PICTURE", "omniverse://assets.invalid/wall.png")
    file = write(tmp_path / "a.usda", body + placed("b", 0, 0, "references = @./b.usda@</sky>"))
    with pytest.raises(NavolError, match=r"sky\.usd is remote"):
        read_scene(file)

    code = "from navol.scenes.readers.formats.usd_file import Path, read_usd_file; "
    code += f"read_usd_file(Path({str(file)!r}), True, [])"
    environment = os.environ | {"TF_DEBUG": "SDF_LAYER"}
    log = subprocess.run([sys.executable, "-P", "-c", code], env=environment, capture_output=True, check=True).stdout
    assert b"b.usda" in log and b"assets.invalid" not in log


def test_without_openusd_the_message_says_how_to_get_it(tmp_path):
    environment = with_startup_code(tmp_path, "import sys; sys.modules['pxr'] = None")
    result = navol("scene", write(tmp_path / "a.usda", GROUND + CRATE + "#"), env=environment)
    assert result.returncode == 1 and result.stderr.endswith("install navol with the extra `usd`\n")


def test_too_many_instances_are_refused_before_they_are_made(tmp_path):
    count = 40_000
    body = f"int[] protoIndices = {[0] * count}\npoint3f[] positions = {[(0, 0, 0)] * count}\n"
    body += 'rel prototypes = </many/ball>\ndef Sphere "ball" {}'
    with pytest.raises(NavolError, match="over the limit"):
        read_scene(write(tmp_path / "a.usda", placed("many", 0, 0, more=body, kind="PointInstancer")))


@pytest.mark.parametrize("indices", ["[0, 1]", "[0, 1, 7]"])
def test_a_broken_mesh_is_named(tmp_path, indices):
    body = "point3f[] points = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]\nint[] faceVertexCounts = [3]\n"
    body += f"int[] faceVertexIndices = {indices}"
    with pytest.raises(NavolError, match=r"a\.usda.*/bad is not a valid mesh"):
        read_scene(write(tmp_path / "a.usda", placed("bad", 0, 0, more=body, kind="Mesh")))


SQUARE = """point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
  int[] faceVertexCounts = [3, 3]
  int[] faceVertexIndices = [0, 1, 2, 0, 2, 3]
"""
MIRROR = 'double3 xformOp:scale = (-1, 1, 1)\nuniform token[] xformOpOrder = ["xformOp:scale"]\n'


def prim(kind, name, *body, schema=""):
    metadata = f'(apiSchemas = ["{schema}"])' if schema else ""
    return f'def {kind} "{name}" {metadata} {{\n' + "\n".join(body) + "\n}\n"


def as_read(folder, *body):
    contents = read_usd_file(write(folder / "a.usda", "".join(body)), False, [])
    return assemble("", contents.parts, np.eye(3)), contents.notes


def test_faces_that_are_holes_are_left_out_and_the_others_keep_their_linear_colour(tmp_path):
    colours = 'color3f[] primvars:displayColor = [(1, 1, 1), (0.5, 0, 1)] (interpolation = "uniform")'
    scene, _ = as_read(tmp_path, prim("Mesh", "m", SQUARE, "int[] holeIndices = [0]", colours))
    assert scene.triangles.tolist() == [[[0, 0, 0], [1, 1, 0], [0, 1, 0]]] and (scene.colours == (188, 0, 255)).all()


@pytest.mark.parametrize(
    ("outer", "inner", "shown"),
    [
        ('uniform token purpose = "proxy"', 'uniform token purpose = "render"', True),
        ('uniform token purpose = "guide"', 'uniform token purpose = "default"', True),
        ('uniform token purpose = "proxy"', "", False),
        ('uniform token purpose = "render"', 'uniform token purpose = "guide"', False),
        ('token visibility = "invisible"', 'token visibility = "inherited"', False),
    ],
)
def test_a_prim_overrules_the_purpose_that_it_inherits_but_not_invisibility(tmp_path, outer, inner, shown):
    group = prim("Xform", "x", outer, prim("", "untyped", prim("Mesh", "b", SQUARE, inner)))
    assert len(as_read(tmp_path, prim("Mesh", "a", SQUARE), group)[0].triangles) == (4 if shown else 2)


def test_mirroring_keeps_the_front_and_left_handedness_turns_it(tmp_path):
    instancer = """int[] protoIndices = [0, 0]\npoint3f[] positions = [(0, 0, 0), (0, 0, 0)]
        float3[] scales = [(1, -1, 1), (-1, -1, 1)]\nrel prototypes = </many/m>"""
    colours = 'color3f[] primvars:displayColor = [(0,0,0), (1,0,0), (1,1,0), (0,1,0)] (interpolation = "vertex")'
    scene, _ = as_read(
        tmp_path,
        prim("Xform", "x", MIRROR, prim("Mesh", "m", SQUARE, colours)),
        prim("PointInstancer", "many", instancer, prim("Mesh", "m", SQUARE, colours)),
        prim("Mesh", "left", SQUARE, colours, MIRROR, 'uniform token orientation = "leftHanded"'),
    )
    assert area_vectors(scene.triangles)[:, 2].tolist() == [0.5] * 6 + [-0.5] * 2
    assert (scene.colours == 255 * abs(scene.triangles)).all()


@pytest.mark.parametrize(
    ("kind", "body", "volume", "heights"),
    [
        ("Cylinder_1", "double radiusBottom = 2\ndouble radiusTop = 1\ndouble height = 3", 7 * np.pi, (-1.5, 1.5)),
        ("Capsule_1", "double radiusBottom = 2\ndouble radiusTop = 1\ndouble height = 0.5", 33.5, (-2.25, 1.75)),
        (
            "TetMesh",
            "point3f[] points = [(0,0,0), (1,0,0), (0,1,0), (0,0,6)]\nint4[] tetVertexIndices = [(0,1,2,3)]",
            1,
            (0, 6),
        ),
    ],
)
def test_solids_have_their_volume_and_face_outwards(tmp_path, kind, body, volume, heights):
    triangles = as_read(tmp_path, prim(kind, "solid", body))[0].triangles
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(volume, rel=0.04)
    assert (triangles[..., 2].min(), triangles[..., 2].max()) == pytest.approx(heights)


def test_a_skeleton_poses_its_mesh_after_the_blend_shapes(tmp_path):
    identity = "[((1,0,0,0), (0,1,0,0), (0,0,1,0), (0,0,0,1))]"
    joints = 'uniform token[] joints = ["hip"]'
    animation = """float3[] translations = [(0, 0, 2)]\nquatf[] rotations = [(1, 0, 0, 0)]\nhalf3[] scales = [(1, 1, 1)]
        uniform token[] blendShapes = ["other", "bulge"]\nfloat[] blendShapeWeights = [1, 0.5]"""
    skeleton = f"""uniform matrix4d[] bindTransforms = {identity}\nuniform matrix4d[] restTransforms = {identity}
        rel skel:animationSource = </root/pose>"""
    skin = """rel skel:skeleton = </root/bones>\nint[] primvars:skel:jointIndices = [0] (elementSize = 1)
        float[] primvars:skel:jointWeights = [1] (elementSize = 1)
        uniform token[] skel:blendShapes = ["bulge"]\nrel skel:blendShapeTargets = </root/bulge>"""
    rig = [
        prim("SkelAnimation", "pose", joints, animation),
        prim("Skeleton", "bones", joints, skeleton, MIRROR, schema="SkelBindingAPI"),
        prim("BlendShape", "bulge", "uniform vector3f[] offsets = [(0, 0, 2)]\nuniform int[] pointIndices = [1]"),
        prim("Mesh", "m", SQUARE, skin, schema="SkelBindingAPI"),
    ]
    scene, _ = as_read(tmp_path, prim("SkelRoot", "root", *rig))
    assert scene.triangles[0].tolist() == [[-1, 1, 2], [-1, 0, 3], [0, 0, 2]]


def with_material(folder, *shaders):
    Image.new("RGB", (2, 2), (9, 80, 200)).save(folder / "blue.png")
    primvars = """texCoord2f[] primvars:st = [(0, 0), (0, 0), (0, 0), (0, 0)] (interpolation = "vertex")
        texCoord2f[] primvars:map = [(0, 0), (1, 0), (1, 1), (0, 1)] (interpolation = "vertex")
        color3f[] primvars:tint = [(0, 0.5, 1)]\nrel material:binding = </paint>"""
    mesh = prim("Mesh", "m", SQUARE, primvars, schema="MaterialBindingAPI")
    return as_read(folder, mesh, prim("Material", "paint", *shaders))


def test_a_texture_has_its_own_primvar_transform_and_scale(tmp_path):
    picture = "asset inputs:file = @blue.png@\nfloat4 inputs:scale = (1, 0.5, 0, 1)\nfloat3 outputs:rgb"
    moved = "float2 inputs:scale = (2, 3)\nfloat inputs:rotation = 90\nfloat2 inputs:translation = (0.25, 0.5)"
    result = "float2 outputs:result"
    scene, notes = with_material(
        tmp_path,
        prim("Shader", "surface", "color3f inputs:diffuseColor.connect = </paint/picture.outputs:rgb>"),
        prim("Shader", "picture", picture, "float2 inputs:st.connect = </paint/moved.outputs:result>"),
        prim("Shader", "moved", moved, result, "float2 inputs:in.connect = </paint/reader.outputs:result>"),
        prim("Shader", "reader", 'string inputs:varname = "map"', result),
    )
    assert np.allclose(scene.uv[0], [(0.25, 0.5), (0.25, 2.5), (-2.75, 2.5)])
    assert (scene.colours == (255, 188, 0)).all() and not notes


@pytest.mark.parametrize(
    "inputs",
    [
        "color3f inputs:diffuseColor = (0, 0.5, 1)",
        "color3f inputs:base_color = (0, 0.5, 1)",
        "color3f inputs:diffuse_color_constant = (0, 1, 1)\ncolor3f inputs:diffuse_tint = (1, 0.5, 1)",
        "color3f inputs:diffuseColor.connect = </paint/reader.outputs:result>",
    ],
)
def test_a_materials_colour_is_linear(tmp_path, inputs):
    reader = prim("Shader", "reader", 'string inputs:varname = "tint"\nfloat3 outputs:result')
    assert (with_material(tmp_path, prim("Shader", "surface", inputs), reader)[0].colours == (0, 188, 255)).all()


def test_a_missing_texture_is_noted_and_the_plain_colour_stays(tmp_path):
    inputs = "asset inputs:diffuse_texture = @lost.png@\ncolor3f inputs:diffuse_color_constant = (0, 0, 1)"
    scene, (note,) = with_material(tmp_path, prim("Shader", "surface", inputs))
    assert (scene.colours == (0, 0, 255)).all() and note.startswith("has a texture that cannot be read")


def test_shapes_without_a_surface_are_noted_and_nurbs_are_refused(tmp_path):
    others = prim("BasisCurves", "cable"), prim("Volume", "smoke"), prim("Camera", "eye"), prim("SphereLight", "lamp")
    scene, notes = as_read(tmp_path, prim("Mesh", "m", SQUARE), prim("Cylinder", "thin", "double radius = 0"), *others)
    assert notes == ("has lines or points, which are left out", "has prims of the type Volume, which are left out")
    assert np.linalg.norm(area_vectors(scene.triangles), axis=1).sum() == 1
    with pytest.raises(NavolError, match=r"a\.usda uses a NurbsPatch at /roof"):
        as_read(tmp_path, prim("Mesh", "m", SQUARE), prim("NurbsPatch", "roof"))


def test_a_stage_is_read_at_its_start_time(tmp_path):
    rising = "double3 xformOp:translate.timeSamples = {0: (0, 0, 0), 10: (0, 0, 10)}\n"
    rising += 'uniform token[] xformOpOrder = ["xformOp:translate"]'
    contents = read_usd_file(
        write(tmp_path / "a.usda", prim("Mesh", "m", SQUARE, rising), "startTimeCode = 4"), False, []
    )
    assert (contents.parts[0].triangles[..., 2] == 4).all()
    assert contents.notes == ("has animations, which are not played",)


@pytest.mark.parametrize(
    ("inputs", "glass"),
    [
        ("float inputs:opacity = 0.2", True),
        ("float inputs:opacity = 0.2\nfloat inputs:opacityThreshold = 0.1", False),
        ("float inputs:transmission = 1", True),
        ("float inputs:opacity_constant = 0.2", False),
        ("float inputs:opacity_constant = 0.2\nbool inputs:enable_opacity = 1", True),
        ('uniform token info:implementationSource = "sourceAsset"\n'
         'uniform token info:mdl:sourceAsset:subIdentifier = "OmniGlass"', True),
    ],
)  # fmt: skip
def test_a_transparent_material_is_glass(tmp_path, inputs, glass):
    assert set(with_material(tmp_path, prim("Shader", "surface", inputs))[0].texture_of == GLASS) == {glass}
