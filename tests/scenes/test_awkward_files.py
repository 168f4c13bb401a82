"""Third-party files that go wrong in naive readers."""

import numpy as np
import pytest

from navol.errors import NavolError
from navol.grid import sample
from navol.planner.episodes import drivable
from navol.scenes.floor import Floor
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import find_scenes, read_scene
from navol.types import Footprint


@pytest.mark.parametrize(
    ("name", "size", "floors"),
    [
        ("hospital_two_floors.glb", (25.1, 57.0), [0, 3]),
        ("hospital_walls.dae", (25.1, 56.1), [0]),
        ("simple_room.glb", (10.5, 10.8), [0.145]),
    ],
)
def test_size_and_storeys_come_out_with_no_flag(data, name, size, floors):
    building = prepared(find_scenes([data / "awkward" / name])[0])
    assert building.size[:2] == pytest.approx(size, abs=0.1)
    assert [storey.floor_z for storey in building.storeys] == pytest.approx(floors, abs=0.01)
    assert len(list(drivable(building.storeys, Footprint(), print))) == len(floors)


def test_draco_meshes_are_decoded(data):
    triangles = read_scene(data / "awkward/Box_Draco.glb").triangles[:12]
    assert np.ptp(triangles, axis=(0, 1)) == pytest.approx([1, 1, 1], abs=0.01)


def test_vertex_colours_tint_a_texture(data):
    scene = read_scene(data / "awkward/VertexColorTest")
    tints = {tuple(colour) for colour in scene.colours[scene.texture_of >= 0].reshape(-1, 3).tolist()}
    assert {(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)} <= tints


def test_a_stray_object_does_not_change_the_floor(data):
    files = data / "scenes/bookstore/bookstore.glb", data / "awkward/bookstore_stray_book.glb"
    clean, stray = (Floor(read_scene(file), Footprint()).roomy for file in files)
    assert (clean == stray).all()


def test_a_mesh_and_a_robots_map_of_it_agree(data):
    files = data / "scenes/small_house", data / "awkward/small_house_map"
    mesh, scan = (Floor(read_scene(file), Footprint()) for file in files)
    grid = mesh.clearance
    points = (np.argwhere(mesh.roomy)[::20] * grid.cell + [grid.x, grid.y]).tolist()
    assert np.mean([sample(scan.clearance, x, y) > 0.1 for x, y in points]) > 0.95


@pytest.mark.parametrize("name", ["testmap.yaml", "testmap2.yaml"])
def test_a_tiny_map_is_said_to_be_too_small(data, name):
    with pytest.raises(NavolError, match=r"too small .* to drive in"):
        list(drivable([read_scene(data / "awkward" / name)], Footprint(), print))


def test_the_tinted_background_of_a_scan_is_no_floor(data):
    floor = Floor(read_scene(data / "scenes/ecobot_office"), Footprint())
    assert sample(floor.clearance, 1.0, 3.0) == 0 and floor.roomy.sum() > 40 / 0.05**2
