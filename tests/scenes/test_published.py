"""Folders laid out as NavOL and NavDP publish theirs."""

import json
import math

import numpy as np
import pytest
import trimesh
from support import box, save_mesh

from navol.actors.agents import Agent
from navol.errors import NavolError
from navol.evaluation.driving import Drive
from navol.evaluation.episode_file import read_tasks
from navol.evaluation.suites import file_suite
from navol.robot.settings import Robot
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import Reading, find_scenes
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint

ROUND_THE_WALL = [-1.0, -1.0, 0.04, 1.5, -1.0, 0.04, 0.5]


def tall_room(wall_x=0.0):
    """Higher than it is wide, so that its shape cannot say which way is up."""
    shell = [box(0, 0, 4.8, 8, 0, 0.02), box(0, 0, 4.8, 8, 4.9, 5), box(wall_x, -1.5, 0.2, 5, 0, 5)]
    sides = [side for k in (-1, 1) for side in (box(2.4 * k, 0, 0.1, 8, 0, 5), box(0, 4 * k, 4.8, 0.1, 0, 5))]
    return solids_to_scene("", shell + sides)


def save_usd(scene, path, unit, declared):
    points = ", ".join(map(str, map(tuple, (scene.triangles.reshape(-1, 3) / unit).tolist())))
    count = len(scene.triangles)
    path.write_text(
        f'#usda 1.0\n(metersPerUnit = {declared})\ndef Mesh "room" {{\npoint3f[] points = [{points}]\n'
        f"int[] faceVertexCounts = {[3] * count}\nint[] faceVertexIndices = {list(range(3 * count))}\n}}"
    )


def suite(*paths, table=None, on_blocked=None):
    return list(file_suite(paths, table, Reading(), Footprint(), None, 0, on_blocked))


@pytest.fixture
def benchmark(tmp_path):
    for split, number in (("in_domain", 0), ("in_domain", 1), ("out_domain", 0)):
        folder = tmp_path / split / f"scene_{number:03d}"
        (folder / "textures").mkdir(parents=True)
        for name in ("scene.glb", "navmesh_scene.glb"):
            save_mesh(tall_room(), folder / name, up="z")
        save_usd(tall_room(), folder / "scene.usd", 1, 1)
        np.save(folder / "sample_100.npy", [ROUND_THE_WALL] * 2)
    return tmp_path


@pytest.fixture
def training_set(tmp_path):
    """Scenes 7 and 2 of three, in that order. Each has its wall at a tenth of its number, and its number as its red."""
    for folder in ("navmesh_scenes", "usd/textures"):
        (tmp_path / folder).mkdir(parents=True)
    index = {f"scene_{n:03d}": {"idx": n, "name": f"scene_{n:03d}.glb", "path": "raw.obj"} for n in (2, 4, 7)}
    (tmp_path / "index.json").write_text(json.dumps(index))
    (tmp_path / "selected.json").write_text("[7, 2]")
    (tmp_path / "usd/config.yaml").write_text("make_instanceable: false")
    save_usd(tall_room(), tmp_path / "usd/scene.usd", 1, 1)
    rooms = {n: tall_room(n / 10).triangles.reshape(-1, 3) * [1, 1 + n / 10, 1] for n in (2, 4, 7)}
    faces = np.arange(len(rooms[2])).reshape(-1, 3)
    for n, vertices in rooms.items():
        trimesh.Trimesh(vertices, faces, process=False).export(tmp_path / f"navmesh_scenes/scene_{n:03d}.glb")
    lifted = [
        trimesh.Trimesh(np.add(rooms[n], [0, 0, 10 * k]), faces, vertex_colors=(n, 99, 0, 255), process=False)
        for k, n in enumerate((7, 2))
    ]
    trimesh.util.concatenate(lifted).export(tmp_path / "scene.glb")
    return tmp_path


def test_a_benchmark_folder_is_one_z_up_scene_with_its_episodes(benchmark):
    scenes = suite(benchmark)
    names = [episodes[0].floor.scene.name for episodes in scenes]
    assert names == ["in_domain/scene_000", "scene_001", "out_domain/scene_000"]
    episode = scenes[0][1]
    assert (episode.start, episode.goal) == ((-1, -1, 0.5), (1.5, -1))
    assert episode.floor.scene.floor_z == pytest.approx(0.02, abs=0.021) and 5 < episode.geodesic < 6
    assert suite(benchmark / "in_domain/scene_001/scene.glb")[0][0].floor.scene.name == "scene_001"


def test_the_training_set_gives_the_selected_scenes_on_the_ground_and_in_colour(training_set):
    scenes = [prepared(source).storeys for source in find_scenes([training_set])]
    assert [storey.name for (storey,) in scenes] == ["scene_007", "scene_002"]
    for (scene,), n, red in zip(scenes, (7, 2), (46, 22), strict=True):
        assert np.allclose(scene.triangles, tall_room(n / 10).triangles * [1, 1 + n / 10, 1], atol=1e-5)
        assert (scene.colours == (red, 167, 0)).all()  # From linear values.


def test_without_a_selection_or_a_merged_file_every_indexed_scene_is_read_alone(training_set):
    for name in ("selected.json", "scene.glb"):
        (training_set / name).unlink()
    assert [episodes[0].floor.scene.name for episodes in suite(training_set)] == ["scene_002", "scene_004", "scene_007"]


@pytest.mark.parametrize(
    ("selection", "message"),
    [("[2, 7]", "merged from another"), ("[7, 3]", "selects scene_003"), ("[7", "cannot read"), ("{}", "JSON list")],
)
def test_a_selection_that_does_not_fit_is_refused(training_set, selection, message):
    (training_set / "selected.json").write_text(selection)
    with pytest.raises(NavolError, match=message):
        suite(training_set)


@pytest.mark.parametrize(("unit", "declared"), [(1, 1), (1, 0.01), (0.01, 1), (0.01, 0.01)])
def test_a_navdp_folder_is_read_in_its_true_unit_and_without_its_furniture_library(tmp_path, unit, declared):
    pytest.importorskip("pxr")
    for folder in ("home_1", "models"):
        (tmp_path / folder).mkdir()
    for name in ("home_1/start_result_navigation.usd", "home_1/start_result_raw.usd", "models/chair.usd"):
        save_usd(tall_room(), tmp_path / name, unit, declared)
    np.save(tmp_path / "home_1/pointgoal_start_goal_pairs.npy", [[-1, -1, 1.5, -1, 0.5]])
    np.save(tmp_path / "home_1/imagegoal_start_goal_pairs.npy", np.zeros((3, 5)))
    ((episode,),) = suite(tmp_path)
    assert (episode.floor.scene.name, episode.start, episode.goal) == ("home_1", (-1, -1, 0.5), (1.5, -1))
    assert 5 < episode.geodesic < 6


def test_blocked_episodes_are_refused_by_row_or_else_reported_and_driven(benchmark, tmp_path):
    in_the_wall, walled_off = [0, -1, 0, 1.5, -1, 0, 0], [-1, -1, 0, 30, 0, 0, 0]
    np.save(table := tmp_path / "mine.npy", [ROUND_THE_WALL, in_the_wall, walled_off])
    scene, reports = benchmark / "in_domain/scene_000", []
    with pytest.raises(NavolError, match=r"row 1: .* start.*row 2: .* goal"):
        suite(scene, table=table)
    (episodes,) = suite(scene, table=table, on_blocked=reports.append)
    assert [math.isinf(episode.geodesic) for episode in episodes] == [False, True, True]
    assert [report.split(": ")[0] for report in reports] == [f"{table}, row 1", f"{table}, row 2"]
    outcomes = Drive(Agent.named("expert"), episodes, Robot()).outcomes()
    assert outcomes[0].success and not outcomes[2].success


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.array([{"start": 1}]), "plain numbers"),
        (np.zeros((3, 6)), r"\(N, 7\) or \(N, 5\)"),
        (np.zeros((0, 5)), "no episodes"),
        (np.array([[0, 0, 1, 1, 0], [0, np.nan, 1, 1, 0]]), "row 1: start_y"),
    ],
)
def test_a_bad_array_is_refused_and_never_unpickled(tmp_path, table, message):
    np.save(tmp_path / "episodes.npy", table)
    with pytest.raises(NavolError, match=message):
        read_tasks(tmp_path / "episodes.npy")
