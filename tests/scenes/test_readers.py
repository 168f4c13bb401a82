import re

import numpy as np
import pytest
import trimesh
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import box, room, save_mesh

from navol.errors import NavolError
from navol.frames import to_world
from navol.grid import sample
from navol.scenes.files import find_scenes, read_scene
from navol.scenes.floor import Floor
from navol.scenes.solids import solids_to_scene
from navol.scenes.source import Source
from navol.types import Footprint

WALLS = [box(2, 1, 0.2, 6), box(-1, -3, 5, 0.2)]


def clearance_at(scene, x, y):
    return sample(Floor(scene, Footprint()).clearance, float(x), float(y))


def test_gltf_is_turned_from_y_up(tmp_path):
    scene = read_scene(save_mesh(room(*WALLS), tmp_path / "Room.GLB"))
    assert np.allclose(scene.triangles, room(*WALLS).triangles) and scene.floor_z == 0


def test_collada_units_and_up_axis_are_applied(tmp_path):
    file = save_mesh(room(*WALLS), tmp_path / "room.dae", up="z", unit=0.01)
    file.write_text(re.sub("<up_axis>.*</up_axis>", '<unit meter="0.01"/><up_axis>Z_UP</up_axis>', file.read_text()))
    assert np.allclose(read_scene(file).triangles, room(*WALLS).triangles, atol=1e-4)


def test_a_building_on_its_side_is_stood_up(tmp_path):
    file = save_mesh(room(*WALLS), tmp_path / "room.glb", up="z")
    assert clearance_at(read_scene(file), 1, 0) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("roof", [[], [box(0, 0, 8, 8, 2, 2.1)]])
def test_a_scene_with_no_floor_stands_on_a_plane(tmp_path, roof):
    scene = read_scene(save_mesh(solids_to_scene("", WALLS + roof), tmp_path / "walls.glb"))
    assert scene.floor_z == 0 and clearance_at(scene, 1, 0) == pytest.approx(0.9, abs=0.01)


def test_the_floor_is_the_top_of_the_lowest_slab(tmp_path):
    solids = [box(0, 0, 9, 9, 0.8, 1.0), box(0, 0, 9, 9, 3.8, 4.0), box(2, 0, 0.2, 9, -2, 7)]
    assert read_scene(save_mesh(solids_to_scene("", solids), tmp_path / "storeys.glb")).floor_z == pytest.approx(1)


def test_textures_are_read(tmp_path):
    mesh = trimesh.creation.box([4, 1, 4])
    mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2], image=Image.new("RGB", (4, 2), (200, 10, 10)))
    mesh.export(tmp_path / "box.glb")
    scene = read_scene(tmp_path / "box.glb")
    assert (scene.texture_of[:12] == 0).all() and (scene.textures[0] == [200, 10, 10]).all()


@given(st.integers(0, 2**32), st.booleans(), st.floats(-3, 3))
def test_a_ros_map_is_free_exactly_where_its_pixels_are(tmp_path_factory, seed, negate, yaw):
    folder, rng = tmp_path_factory.mktemp("map"), np.random.default_rng(seed)
    shades = rng.choice(np.array([254, 254, 205, 0], np.uint8), (6, 9))
    shades[0, 0] = 254
    Image.fromarray(255 - shades if negate else shades).save(folder / "map.pgm")
    header = {
        "image": "map.pgm",
        "resolution": 0.5,
        "origin": [3, -2, yaw],
        "negate": int(negate),
        "free_thresh": 0.196,
    }
    (folder / "map.yaml").write_text(yaml.safe_dump(header | {"occupied_thresh": 0.65}))
    floor = Floor(read_scene(folder / "map.yaml"), Footprint(height=3))
    for (row, column), shade in np.ndenumerate(shades):
        x, y = to_world(np.array([[3, -2, yaw]]), np.array([[column + 0.5, 5.5 - row]]) * 0.5)[0]
        assert (sample(floor.clearance, x, y) > 0.2) == (shade == 254)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.glb", b""),
        ("a.glb", b"glTF\2\0\0\0junk"),
        ("a.gltf", b"{"),
        ("a.dae", b"<a"),
        ("a.yaml", b"x: 1"),
        ("a.txt", b""),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NavolError, match=name):
        read_scene(tmp_path / name)


def test_folders_are_searched_and_a_scene_is_found_once(tmp_path):
    (tmp_path / "inner").mkdir()
    file = save_mesh(room(), tmp_path / "inner" / "room.glb")
    (tmp_path / "inner" / "._room.glb").touch()
    assert find_scenes([tmp_path, file]) == [Source("room", file)]


def test_draco_meshes_are_decoded(data):
    assert np.ptp(read_scene(data / "awkward/Box_Draco.glb").triangles[:12], axis=(0, 1)) == pytest.approx(
        [1, 1, 1], abs=0.01
    )


def test_a_stray_object_does_not_change_the_floor(data):
    files = data / "scenes/bookstore/bookstore.glb", data / "awkward/bookstore_stray_book.glb"
    clean, stray = (Floor(read_scene(file), Footprint()).roomy for file in files)
    assert (clean == stray).all()
