import os
import subprocess
import sys

import pytest
from PIL import Image
from support import navol, with_startup_code

from navol.errors import NavolError
from navol.grid import sample
from navol.scenes.files import Reading, find_scenes, read_scene
from navol.scenes.floor import Floor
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

    code = f"from navol.scenes.usd_file import Path, read_usd_file; read_usd_file(Path({str(file)!r}), True, [])"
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
