"""What is understood of a building from its geometry: its frame, its storeys, its inside and its holes."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import box, save_mesh

from navol.errors import NavolError
from navol.evaluation.suites import draw
from navol.grid import sample
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.scenes.raster import tiles
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import Reading, find_scenes
from navol.scenes.readers.formats.polygons import triangulate
from navol.scenes.scene import area_vectors, join, painted
from navol.scenes.solids import solids_to_scene
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Footprint, Sensors


def walls(z=0.0, height=2.6):
    """Of a house of 12 x 8 m about the origin, with a partition, a table and an open door in the south."""
    sides = [(-6, 0, 0.1, 8), (6, 0, 0.1, 8), (0, 4, 12, 0.1), (-3.25, -4, 5.5, 0.1), (3.25, -4, 5.5, 0.1)]
    sides += [(2, 1, 0.1, 6)]
    return [*(box(*side, z, z + height) for side in sides), box(-3, 1, 2, 1, z, z + 0.8)]


FENCE = [box(*side, 0, 1) for k in (-12, 12) for side in ((k, 0, 0.1, 24), (0, k, 24, 0.1))]


def slab(top=0.0, length=12.0, width=8.0):
    return box(0, 0, length, width, top - 0.2, top)


def of(*solids):
    return solids_to_scene("", list(solids))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(scene, suffix=".glb", axis="y", unit=1.0, **options):
        file = save_mesh(scene, tmp_path_factory.mktemp("scene") / f"house{suffix}", axis, unit)
        return prepared(find_scenes([file], Reading(**options))[0])

    return read


def clearance(scene, x, y):
    return sample(Floor(scene, Footprint()).clearance, float(x), float(y))


@settings(max_examples=10)
@example(352, ".glb", "y", 1)  # Its rooms lie as evenly as storeys.
@given(
    st.integers(0, 999),
    st.sampled_from([".glb", ".obj", ".ply", ".stl", ".dae"]),
    st.sampled_from("yz"),
    st.sampled_from([1, 0.01, 0.001]),
)
def test_a_building_comes_out_the_same_in_any_format_axis_and_unit(read, seed, suffix, axis, unit):
    scene = generate(seed)
    (storey,) = read(scene, suffix, axis, unit).storeys
    assert np.allclose(storey.triangles, scene.triangles, atol=2e-3) and abs(storey.floor_z) < 2e-3


@pytest.mark.parametrize(
    ("solids", "saved", "message", "cure"),
    [
        ([slab(), *walls()], {"suffix": ".stl", "unit": 0.3048}, "--scale 1 .* --scale 0.3048", {"scale": 0.3048}),
        ([slab(), *walls()], {"unit": 0.0254}, "--scale 0.01 .* --scale 0.0254", {"scale": 0.0254}),
        ([slab(), *walls()], {"unit": 100}, "0.02.* m from floor to ceiling.*--scale", {"scale": 100}),
        (
            [slab(), slab(8), *walls(height=8)[:5]],
            {"suffix": ".ply", "axis": "z", "scale": 1},
            "--up y or --up z",
            {"up": "z"},
        ),
    ],
)
def test_a_frame_that_cannot_be_settled_names_the_flag_that_does(read, solids, saved, message, cure):
    with pytest.raises(NavolError, match=message):
        read(of(*solids), **saved)
    assert np.allclose(read(of(*solids), **saved, **cure).storeys[0].triangles, of(*solids).triangles, atol=1e-3)


def test_a_furnished_building_upside_down_is_refused(read):
    scene = of(slab(), slab(2.8), *walls(), *(box(x, y, 1, 1, 0, 1) for x in range(-5, 6, 2) for y in (-3, -1, 3)))
    flipped = replace(scene, triangles=scene.triangles * np.float32([1, -1, -1]))
    with pytest.raises(NavolError, match="--up=-y"):
        read(flipped)
    assert np.allclose(read(flipped, up="-y").storeys[0].triangles, scene.triangles)


@pytest.mark.parametrize("axis", "yz")
def test_a_tower_has_a_storey_on_each_slab_but_the_roof(read, axis):
    solids = [solid for k in range(5) for solid in (slab(2.8 * k), *walls(2.8 * k))] + [slab(14), *walls(14, 0.9)[:5]]
    storeys = read(of(*solids), axis=axis).storeys
    assert [storey.floor_z for storey in storeys] == pytest.approx(2.8 * np.arange(5), abs=1e-3)
    assert storeys[4].name == "house/storey-5"


def test_one_storey_can_be_chosen_by_its_height(read):
    scene = of(slab(), *walls(), slab(2.8), *walls(2.8))
    assert [storey.floor_z for storey in read(scene, floor=3).storeys] == [pytest.approx(2.8)]
    with pytest.raises(NavolError, match=r"no floor at 1.5 m, only at 0.00, 2.80"):
        read(scene, floor=1.5)


@pytest.mark.parametrize(
    "solids",
    [
        pytest.param([*walls(), *walls(-3, 3)[5:6]], id="no floor, and a shaft below"),
        pytest.param([*walls(), box(4, 0, 3.5, 7, 0, 0.5)], id="no floor, and a wide bed"),
        pytest.param([slab(-0.3, 40, 40), slab(), *walls()], id="a step up from the garden"),
        pytest.param([slab(0, 2000, 2000), *walls()], id="a ground past the limit"),
        pytest.param([slab(), *walls(0, 6), *(box(0, y, 11, 1, 0, 3) for y in (-2, 0, 2))], id="racks"),
        pytest.param([slab(), *walls(-3, 6)], id="foundations"),
    ],
)
def test_the_only_floor_is_found(read, solids):
    (storey,) = read(of(*solids)).storeys
    assert storey.floor_z == pytest.approx(0, abs=1e-3) and clearance(storey, -3, -3) > 0.4


def test_a_rough_and_leaning_scan_is_levelled_where_it_lies(read):
    corners = of(slab(), *walls()).triangles.reshape(-1, 3)
    points, faces = trimesh.remesh.subdivide_to_size(corners, np.arange(len(corners)).reshape(-1, 3), 0.4)
    points[:, 2] += points[:, :2] @ [0.02, -0.01] + 0.01 * np.sin(points[:, :2] @ [41, 67])
    (storey,) = read(painted("", points[faces], (0, 0, 0)), ".ply", "z").storeys
    assert [clearance(storey, x, -2.5) for x in (-5, 5)] == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize(
    "more",
    [
        pytest.param([], id="no floor"),
        pytest.param([slab(0, 40, 40)], id="no roof"),
        pytest.param([slab(0, 40, 40), slab(2.8, 13.6, 9.6)], id="eaves"),
        pytest.param([slab(0, 40, 40), *FENCE], id="fence"),
    ],
)
def test_starts_and_goals_lie_indoors_though_the_door_is_open(read, more):
    def ends(**options):
        floor = Floor(read(of(*walls(), *more), **options).storeys[0], Footprint())
        return np.abs([end for episode in draw(floor, 6, 0) for end in (episode.start[:2], episode.goal)]), floor

    points, floor = ends()
    assert (points < [6, 4.1]).all() and floor.roomy.sum() * 0.05**2 == pytest.approx(76, abs=4)
    assert not (ends(outdoors=True)[0] < [6, 4.1]).all()


def test_the_inside_of_a_block_is_not_taken_for_the_largest_room(read):
    floor = Floor(read(of(slab(0, 12, 12), box(0, 0, 10, 10))).storeys[0], Footprint())
    assert all(max(map(abs, episode.goal)) > 5 for episode in draw(floor, 3, 0))


def test_an_object_is_not_a_building(read):
    with pytest.raises(NavolError, match="too small"):
        draw(Floor(read(of(box(0, 0, 1.5, 1.5, 0, 1))).storeys[0], Footprint()), 1, 0)


@pytest.mark.parametrize(
    ("length", "width", "below", "closed"),
    [
        pytest.param(0.3, 0.3, [], True, id="small"),
        pytest.param(0.2, 1.6, [], True, id="a missing threshold"),
        pytest.param(0.3, 0.3, [box(0, 0, 1, 1, -0.5, -0.4)], False, id="a pit"),
        pytest.param(0.3, 4.0, [], False, id="a trench"),
        pytest.param(0.8, 0.8, [], False, id="a stairwell"),
    ],
)
def test_small_holes_are_closed_for_body_and_camera_and_drops_are_not(read, length, width, below, closed):
    x, y = length / 2, width / 2
    around = np.array([[-6, -4, -x, 4], [x, -4, 6, 4], [-x, -4, x, -y], [-x, y, x, 4]])
    (storey,) = read(join("", [painted("", tiles(around, 0), (0, 0, 0)), of(*walls(), *below)])).storeys
    assert (clearance(storey, 0, 0) > 1.5) if closed else (clearance(storey, 0, 0) == 0)
    simulator = EmbeddedSimulator(Robot(), Sensors(8, 8, depth=True), 1)
    simulator.reset(0, Floor(storey, Footprint()), (0, 0, 0), (0.3, np.pi / 2))
    assert np.allclose(simulator.observe(np.ones(1, bool))[0], 0.3, atol=0.01) == closed


def test_a_scene_in_survey_coordinates_is_refused(read):
    scene = of(slab(), *walls())
    with pytest.raises(NavolError, match="local coordinates"):
        read(replace(scene, triangles=scene.triangles + np.float32([50_000, 0, 0])))


@given(st.integers(0, 2**32), st.integers(4, 12), st.booleans())
def test_triangles_cover_a_concave_polygon_exactly(seed, count, backwards):
    rng = np.random.default_rng(seed)
    star = rng.uniform(0.2, 2, count) * np.exp(2j * np.pi * (np.arange(count) + rng.uniform(0, 0.9, count)) / count)
    turn = trimesh.transformations.random_rotation_matrix(rng.random(3))[:3, :3]
    corners = (np.column_stack([star.real, star.imag, np.zeros(count)]) @ turn)[:: -1 if backwards else 1].copy()
    areas = np.linalg.norm(area_vectors(corners[triangulate(corners, np.array([count]))]), axis=1)
    assert areas.sum() == pytest.approx((star.conj() * np.roll(star, -1)).imag.sum() / 2)
