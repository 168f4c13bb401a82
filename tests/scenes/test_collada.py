"""Each feature of COLLADA that changes a scene's shape or diffuse colour."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from navol.errors import NavolError
from navol.scenes.readers.formats.contents import assemble
from navol.scenes.readers.formats.mesh_file import read_mesh_file
from navol.scenes.scene import GLASS, area_vectors

SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
VERTEX = '<input semantic="VERTEX" source="#vertices" offset="0"/>'
HALVES = f"<triangles>{VERTEX}<p>0 1 2 0 2 3</p></triangles>"
SHOWN = '<instance_geometry url="#shape"/>'


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def source(name, values, params="XYZ", accessor=""):
    params = "".join(f'<param name="{param.strip()}"/>' for param in params) if isinstance(params, str) else params[0]
    accessor = accessor or f'stride="{np.size(values[0])}"'
    return f"""<source id="{name}"><float_array>{words(values)}</float_array>
        <technique_common><accessor {accessor}>{params}</accessor></technique_common></source>"""


def geometry(primitives=HALVES, points=SQUARE, name="shape", more=""):
    points = points if isinstance(points, str) else source("points", points)
    return f"""<library_geometries><geometry id="{name}">{more}<mesh>{points}
        <vertices id="vertices"><input semantic="POSITION" source="#points"/></vertices>
        {primitives}</mesh></geometry></library_geometries>"""


def write(path, libraries, node=SHOWN, asset="<up_axis>Z_UP</up_axis>"):
    path.write_text(f"""<COLLADA xmlns="http://www.collada.org/2008/03/COLLADASchema"><asset>{asset}</asset>{libraries}
        <library_visual_scenes><visual_scene id="all"><node id="top">{node}</node></visual_scene>
        </library_visual_scenes><scene><instance_visual_scene url="#all"/></scene></COLLADA>""")
    return path


def read(folder, libraries, node=SHOWN):
    contents = read_mesh_file(write(folder / "model.dae", libraries, node), [])
    return assemble("", contents.parts, np.eye(3)), contents.notes


@pytest.mark.parametrize(
    "primitives",
    [
        f"<polylist>{VERTEX}<vcount>2 4</vcount><p>0 1 0 1 2 3</p></polylist>",
        f"<polygons>{VERTEX}<p>0 1 2</p><p>0 2 3</p></polygons><triangles>{VERTEX}</triangles>",
        f"<tristrips>{VERTEX}<p>0 1 3 2</p></tristrips>",
        f"<trifans>{VERTEX}<p>0 1 2 3</p></trifans>",
        f'<trifans>{VERTEX}<input semantic="NORMAL" source="#lost" offset="1"/><p>0 9 1 9 2 9 3 9</p></trifans>',
    ],
)
def test_each_kind_of_primitive_gives_the_square(tmp_path, primitives):
    assert area_vectors(read(tmp_path, geometry(primitives))[0].triangles).tolist() == [[0, 0, 0.5]] * 2


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_a_wall_keeps_its_windows_open_and_its_front(tmp_path_factory, seed, count):
    rng = np.random.default_rng(seed)
    windows = [(SQUARE * [0.5, 1, 0] + [k + 0.25, 1, 0])[:: rng.choice([-1, 1])] for k in range(count)]
    turn = Rotation.from_quat(rng.normal(size=4))
    points = turn.apply(np.vstack([SQUARE * [count, 3, 0], *windows]))
    holes = "".join(f"<h>{words(np.arange(4) + 4 * k + 4)}</h>" for k in range(count))
    wall = geometry(f"<polygons>{VERTEX}<ph><p>0 1 2 3</p>{holes}</ph></polygons>", points)
    areas = area_vectors(read(tmp_path_factory.mktemp("dae"), wall)[0].triangles) @ turn.apply([0, 0, 1])
    assert areas.min() > -1e-5 and areas.sum() == pytest.approx(2.5 * count, abs=1e-4)


def test_an_accessor_has_an_offset_a_stride_and_values_that_it_skips(tmp_path):
    values = [7, *np.insert(SQUARE, [1, 3], 7, axis=1).ravel()]
    scene, _ = read(tmp_path, geometry(points=source("points", values, "X YZ", 'offset="1" stride="5"')))
    assert (scene.triangles == SQUARE[[[0, 1, 2], [0, 2, 3]]]).all()


@pytest.mark.parametrize(
    ("transforms", "corner"),
    [
        ("<translate>1 2 3</translate><scale>2 3 1</scale>", (3, 5, 3)),
        ("<rotate>0 0 5 90</rotate><rotate>0 0 0 0</rotate>", (-1, 1, 0)),
        ("<matrix>1 0 0 4  0 0 -1 0  0 1 0 0,5  0 0 0 1</matrix>", (5, 0, 1.5)),
        ("<lookat>5 0 0  0 0 0  0 0 1</lookat>", (5, 1, 1)),
        ("<skew>45  0 1 0  1 0 0</skew>", (2, 1, 0)),
    ],
)
def test_each_transform_moves_the_far_corner(tmp_path, transforms, corner):
    assert np.allclose(read(tmp_path, geometry(), transforms + SHOWN)[0].triangles[0, 2], corner, atol=1e-6)


def test_instances_of_a_node_keep_their_front_when_mirrored(tmp_path):
    library = f'<library_nodes><node id="shape"><translate>1 0 0</translate>{SHOWN}</node></library_nodes>'
    instance = '<instance_node url="#shape"/>'
    scene, _ = read(tmp_path, geometry() + library, f"{instance}<node><scale>-1 1 1</scale>{instance}</node>")
    assert area_vectors(scene.triangles).tolist() == [[0, 0, 0.5]] * 4
    assert (scene.triangles[:2, :, 0] >= 1).all() and (scene.triangles[2:, :, 0] <= -1).all()


def test_another_file_is_read_in_its_own_unit_and_up_axis(tmp_path):
    (tmp_path / "my parts").mkdir()
    other = tmp_path / "my parts/wall.dae"
    write(other, geometry(points=100 * SQUARE), "<translate>0 50 0</translate>" + SHOWN, '<unit meter="0.01"/>')
    file, used = write(tmp_path / "model.dae", "", '<instance_node url="my%20parts/wall.dae#top"/>'), []
    assert np.allclose(read_mesh_file(file, used).parts[0].triangles[0], [(0, 0, 0.5), (1, 0, 0.5), (1, 0, 1.5)])
    assert other in used


def test_a_geometry_has_a_unit_of_its_own(tmp_path):
    assert read(tmp_path, geometry(more='<asset><unit meter="2"/></asset>'))[0].triangles.max() == 2


def test_a_skin_poses_a_morph(tmp_path):
    lowered = np.eye(4) - np.eye(4, k=3)
    controllers = f"""<library_controllers><controller id="morph"><morph source="#shape">
        <source id="targets"><IDREF_array>raised</IDREF_array></source>{source("amounts", [0.25], "W")}
        <targets><input semantic="MORPH_TARGET" source="#targets"/><input semantic="MORPH_WEIGHT" source="#amounts"/>
        </targets></morph></controller>
        <controller id="skin"><skin source="#morph">
        <bind_shape_matrix>{words(np.diag([2, 1, 1, 1]))}</bind_shape_matrix>
        <source id="joints"><Name_array>hip</Name_array></source>{source("weights", [1, 0.5], "W")}
        {source("inverses", [lowered], ['<param name="TRANSFORM" type="float4x4"/>'])}
        <joints><input semantic="JOINT" source="#joints"/><input semantic="INV_BIND_MATRIX" source="#inverses"/>
        </joints>
        <vertex_weights><input semantic="JOINT" source="#joints" offset="0"/>
        <input semantic="WEIGHT" source="#weights" offset="1"/>
        <vcount>1 1 2 1</vcount><v>0 0  -1 0  0 1 -1 1  0 0</v></vertex_weights>
        </skin></controller></library_controllers>"""
    node = """<translate>0 10 0</translate><node id="root" sid="hip"><translate>5 0 0</translate></node>
        <instance_controller url="#skin"><skeleton>#root</skeleton></instance_controller>"""
    scene, _ = read(tmp_path, geometry() + geometry("", SQUARE + np.array([0, 0, 4]), "raised") + controllers, node)
    assert scene.triangles[0].tolist() == [[4, 10, 1], [2, 0, 1], [4, 6, 1]]


def painted(folder, shading, parameters=""):
    inputs = "".join(f'<input semantic="TEXCOORD" source="#uv{k}" offset="0" set="{k}"/>' for k in range(2))
    primitives = source("uv0", np.zeros((4, 2)), "ST") + source("uv1", SQUARE[:, :2], "ST")
    primitives += f'<triangles material="paint">{VERTEX}{inputs}<p>0 1 2</p></triangles>'
    libraries = f"""<library_images><image id="picture"><init_from>wall.png</init_from></image></library_images>
        <library_materials><material id="m"><instance_effect url="#m"/></material></library_materials>
        <library_effects><effect id="m"><profile_COMMON>{parameters}<technique>{shading}</technique></profile_COMMON>
        </effect></library_effects>"""
    node = """<instance_geometry url="#shape"><bind_material><technique_common>
        <instance_material symbol="paint" target="#m"><bind_vertex_input semantic="second" input_set="1"/>
        </instance_material></technique_common></bind_material></instance_geometry>"""
    return read(folder, geometry(primitives) + libraries, node)


@pytest.mark.parametrize(
    "shading", ["<phong><diffuse>{}</diffuse></phong>", "<constant><emission>{}</emission></constant>"]
)
def test_a_material_gives_its_colour(tmp_path, shading):
    assert (painted(tmp_path, shading.format("<color>1 0.2 0 1</color>"))[0].colours == (255, 51, 0)).all()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("picture", ""),
        ("s", '<newparam sid="s"><sampler2D><instance_image url="#picture"/></sampler2D></newparam>'),
        (
            "s",
            '<newparam sid="s"><sampler2D><source>f</source></sampler2D></newparam>'
            '<newparam sid="f"><surface><init_from>picture</init_from></surface></newparam>',
        ),
    ],
)
def test_a_texture_takes_the_bound_set_of_coordinates_and_is_noted_when_missing(tmp_path, name, parameters):
    placing = '<extra><technique profile="MAYA"><repeatU>3</repeatU><offsetV>0.5</offsetV></technique></extra>'
    shading = f'<lambert><diffuse><texture texture="{name}" texcoord="second">{placing}</texture></diffuse></lambert>'
    assert painted(tmp_path, shading, parameters)[1] == ("has a texture that cannot be read: wall.png",)
    Image.new("RGB", (2, 2), (9, 80, 200)).save(tmp_path / "wall.png")
    scene, notes = painted(tmp_path, shading, parameters)
    assert not notes and (scene.textures[0] == (9, 80, 200)).all()
    assert scene.uv[0].tolist() == [[0, 0.5], [3, 0.5], [3, 1.5]]


def test_lines_are_noted(tmp_path):
    scene, notes = read(tmp_path, geometry(f"{HALVES}<lines>{VERTEX}<p>0 2</p></lines>"))
    assert len(scene.triangles) == 2 and notes == ("has lines or points, which are left out",)


@pytest.mark.parametrize(
    ("libraries", "node", "message"),
    [
        ("", '<instance_geometry url="#lost"/>', "refers to #lost"),
        ("", '<instance_node url="lost.dae#top"/>', "refers to lost.dae, which is missing"),
        ("", '<instance_node url="#top"/>', "top is an instance of itself"),
        ("", "<translate>1 2</translate>", "<translate> has 2 numbers"),
        ("", '<asset><unit meter="0.01"/></asset>', "another unit or up axis"),
        (geometry(HALVES.replace("3", "4"), name="bad"), '<instance_geometry url="#bad"/>', "missing vertices"),
        (geometry(name="cad", more="<brep/>"), '<instance_geometry url="#cad"/>', "uses <brep>"),
    ],
    ids=lambda value: "" if "<geometry" in value else None,
)
def test_a_part_that_cannot_be_read_is_refused_and_not_left_out(tmp_path, libraries, node, message):
    with pytest.raises(NavolError, match=rf"model\.dae.*{message}"):
        read(tmp_path, geometry() + libraries, node + SHOWN)


def test_too_many_instances_are_refused_before_they_are_made(tmp_path):
    levels = "".join(f'<node id="n{k + 1}">' + f'<instance_node url="#n{k}"/>' * 10 + "</node>" for k in range(9))
    library = f'<library_nodes><node id="n0">{SHOWN}</node>{levels}</library_nodes>'
    with pytest.raises(NavolError, match="2,000,000,000 triangles, over the limit"):
        read(tmp_path, geometry() + library, '<instance_node url="#n9"/>')


@pytest.mark.parametrize(
    ("mode", "colour", "factor", "glass"),
    [
        ("A_ONE", "1 1 1 0.3", 1, True),
        ("A_ONE", "1 1 1 1", 0.3, True),
        ("A_ONE", "1 1 1 1", 1, False),
        ("A_ONE", "1 1 1 1", 0, False),
        ("RGB_ZERO", "0.7 0.7 0.7 1", 1, True),
        ("RGB_ZERO", "0 0 0 1", 1, False),
    ],
)
def test_a_transparent_material_is_glass(tmp_path, mode, colour, factor, glass):
    shading = f"""<phong><transparent opaque="{mode}"><color>{colour}</color></transparent>
        <transparency><float>{factor}</float></transparency></phong>"""
    assert (painted(tmp_path, shading)[0].texture_of == GLASS).tolist() == [glass]
