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
from navol.scenes.floor import Floor
from navol.scenes.readers.files import Reading, find_scenes, read_scene
from navol.scenes.readers.source import Source
from navol.scenes.scene import area_vectors
from navol.scenes.solids import solids_to_scene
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
        ("a.usd", b"junk"),
        ("a.stl", b"junk"),
        ("a.ply", b"ply"),
        ("a.obj", b"v 0 0 0\nf 1 2 3"),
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


def test_a_folder_gives_each_building_once_and_passes_over_what_is_no_scene(tmp_path):
    for name in ("a/lab.glb", "a/lab.obj", "b/lab.stl", "b/hall.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name in ("hall.yaml", "hall_keepout.yaml", "speed_mask.yaml"):
        (tmp_path / "b" / name).write_text("free_thresh: 0.2")
    (tmp_path / "robot.yaml").write_text("max_speed: 1")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [source.name for source in find_scenes([tmp_path])] == ["a/lab", "hall.ply", "hall.yaml", "b/lab"]


def test_an_obj_finds_a_texture_that_windows_named(tmp_path):
    for folder in ("meshes", "my textures"):
        (tmp_path / folder).mkdir()
    mesh = trimesh.creation.box([6, 2.5, 6])
    mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2], image=Image.new("RGB", (2, 2)))
    mesh.export(file := tmp_path / "meshes/box.obj")
    (tmp_path / "meshes/material.mtl").write_text("newmtl material_0\r\nmap_Kd ..\\my textures\\wall.png\r\n")
    assert not read_scene(file).textures
    Image.new("RGB", (2, 2), (200, 10, 10)).save(tmp_path / "my textures/wall.png")
    assert (read_scene(file).textures[0] == [200, 10, 10]).all()


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_a_wall_of_one_polygon_keeps_its_doorway(tmp_path, suffix):
    wall = [(-9, 3), (-9, 0), (-1, 0), (-1, 2), (1, 2), (1, 0), (9, 0), (9, 3)]
    points = [f"{x} 0 {z}" for x, z in wall[::-1]] + ["-9 -9 0", "9 -9 0", "9 9 0", "-9 9 0"]
    if suffix == ".obj":
        lines = [*(f"v {point}" for point in points), "f 1 2 3 4 5 6 7 8", "f 9 10 11 12"]
    else:
        lines = ["ply", "format ascii 1.0", "element vertex 12", *(f"property float {axis}" for axis in "xyz")]
        lines += ["element face 2", "property list uchar int vertex_indices", "end_header", *points]
        lines += ["8 0 1 2 3 4 5 6 7", "4 8 9 10 11"]
    (file := tmp_path / f"wall{suffix}").write_text("\n".join(lines) + "\n")
    scene = read_scene(file)
    assert [clearance_at(scene, *point) for point in ((0, 0), (4, 0.5))] == pytest.approx([1, 0.5], abs=0.03)
    assert np.linalg.norm(area_vectors(scene.triangles), axis=1).sum() == 18 * 18 + 18 * 3 - 2 * 2


def save_map(path, shades, **header):
    Image.fromarray(np.asarray(shades, np.uint8)).save(path.with_suffix(".png"))
    usual = {"image": f"/home/robot/{path.stem}.png", "resolution": 1, "origin": [0, 0, 0], "free_thresh": 0.196}
    path.write_text(yaml.safe_dump(usual | header))
    return path


@pytest.mark.parametrize(
    ("mode", "pixels"),
    [
        ("trinary", [254, 205, 0]),
        ("Scale", [(255, 255), (255, 0), (128, 255)]),
        ("raw", [0, 255, 100]),
    ],
)
def test_each_mode_blocks_unknown_and_occupied_space_through_and_through(tmp_path, mode, pixels):
    scene = read_scene(save_map(tmp_path / "map.yaml", [pixels], mode=mode))
    assert [clearance_at(scene, x + 0.5, 0.5) for x in range(3)] == pytest.approx([0.5, 0, 0], abs=0.03)


def test_a_keep_out_mask_blocks_the_floor_and_is_not_seen(tmp_path):
    file = save_mesh(room(*WALLS), tmp_path / "room.glb")
    mask = save_map(tmp_path / "zones.yaml", [[0, 128, 255]], origin=[-3, 1, 0], mode="scale", occupied_thresh=1)
    bare, named = read_scene(file), read_scene(file, Reading(keep_out=mask))
    mask.rename(tmp_path / "room_keepout.yaml")
    for scene in (named, read_scene(tmp_path)):
        assert [clearance_at(scene, x, 1.5) for x in (-2.5, -1.5)] == pytest.approx([0, 0.5], abs=0.01)
        assert np.array_equal(scene.triangles, bare.triangles) and clearance_at(bare, -2.5, 1.5) > 2


@pytest.mark.parametrize(
    ("name", "head", "size", "message"),
    [
        ("a.ply", b"ply\nformat ascii 1.0\nelement face 10000001\n", 99, "10,000,001 triangles, over the limit"),
        ("a.stl", bytes(80) + (12_000_000).to_bytes(4, "little"), 600_000_084, "12,000,000 triangles, over the limit"),
        ("a.obj", b"", 700 << 20, "over the limit of 600 MB"),
        ("a.glb", b"", 5 << 30, "over the limit of 4 GB"),
        ("a.glb", b"version https://git-lfs.github.com/spec/v1", 130, "git lfs pull"),
        ("a.obj", b"v 0 0 0\nv 1 1 1\n", 16, "only points"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_refused_with_its_cause(tmp_path, name, head, size, message):
    with (tmp_path / name).open("wb") as file:
        file.write(head)
        file.truncate(size)
    with pytest.raises(NavolError, match=message):
        read_scene(tmp_path / name)
