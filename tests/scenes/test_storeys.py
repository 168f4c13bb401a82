"""The floor is found where the robot would drive, and a user is told of what is guessed or left out."""

import math
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, save_mesh

from navol.errors import NavolError
from navol.grid import sample
from navol.planner.episodes import choose_routes
from navol.scenes.floor import CELL, Floor
from navol.scenes.raster import tiles
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import Reading, find_scenes
from navol.scenes.scene import painted
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint

AS_SAVED = Reading(up="z", scale=1)
TURNS = st.floats(0, math.pi)


def block(low_x, low_y, high_x, high_y, bottom, top):
    return box((low_x + high_x) / 2, (low_y + high_y) / 2, high_x - low_x, high_y - low_y, bottom, top)


def slab(low_x, low_y, high_x, high_y, top=0.0):
    return [block(low_x, low_y, high_x, high_y, top - 0.1, top)]


def slab_around(outer, hole, top=0.0):
    (a, b, c, d), (e, f, g, h) = outer, hole
    sides = (a, b, c, f), (a, h, c, d), (a, f, e, h), (g, f, c, h)
    return [part for side in sides if side[0] < side[2] and side[1] < side[3] for part in slab(*side, top)]


def outline(a, b, c, d, bottom=0.0, top=2.6):
    sides = (a - 0.1, b, a, d), (c, b, c + 0.1, d), (a - 0.1, b - 0.1, c + 0.1, b), (a - 0.1, d, c + 0.1, d + 0.1)
    return [block(*side, bottom, top) for side in sides]


def rooms(z=0.0, height=2.6):
    """The walls of four rooms of 5 x 8 m in a row, with a door from each to the next."""
    inner = [block(x, a, x + 0.1, b, z, z + height) for x in (5, 10, 15) for a, b in ((0, 5), (6, 8))]
    return [*outline(0, 0, 20, 8, z, z + height), *inner]


def corridor(length, width, z=0.0, ring=False):
    """The floor and the walls of an L or a ring."""
    far = length - width
    if ring:
        walls = [*outline(0, 0, length, length, z, z + 2.6), *outline(width, width, far, far, z, z + 2.6)]
        return slab_around((0, 0, length, length), (width, width, far, far), z), walls
    sides = [(0, -0.1, length, 0), (width, width, length, width + 0.1), (length, 0, length + 0.1, width)]
    walls = [block(*side, z, z + 2.6) for a, b, c, d in sides for side in ((a, b, c, d), (b, a, d, c))]
    return slab(0, 0, length, width, z) + slab(0, width, width, length, z), walls


def mesh(solids, turn=0.0):
    scene, (cos, sin) = solids_to_scene("", solids), (math.cos(turn), math.sin(turn))
    return replace(scene, triangles=scene.triangles @ np.float32([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]))


def scan(solids, bend=lambda x, y: 0, noise=0.0, turn=0.0):
    """Of small triangles, whose heights are changed by a function of x and y."""
    corners = mesh(solids).triangles.reshape(-1, 3)
    points, faces = trimesh.remesh.subdivide_to_size(corners, np.arange(len(corners)).reshape(-1, 3), 1.0)
    points[:, 2] += bend(*points.T[:2]) + noise * np.sin(points[:, :2] @ [41, 67])
    points[:, :2] = points[:, :2] @ [[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]]
    return painted("", points[faces], (0, 0, 0))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(scene, unit=1.0, reading=AS_SAVED):
        file = save_mesh(scene, tmp_path_factory.mktemp("scene") / "building.ply", "z", unit)
        return prepared(find_scenes([file], reading)[0])

    return read


def areas(building):
    """The square metres that episodes are drawn from, on each storey."""
    return [np.count_nonzero(choose_routes(Floor(s, Footprint())).roomy) * CELL**2 for s in building.storeys]


def heights(building):
    return pytest.approx([storey.floor_z for storey in building.storeys], abs=0.011)


def drivable_at(building, x, y, storey=0):
    return sample(Floor(building.storeys[storey], Footprint()).clearance, float(x), float(y)) > 0.2


ROOMS_AREA = pytest.approx(132, abs=3)


@settings(max_examples=12)
@given(st.floats(1, 15), st.sampled_from([3, 8]), st.sampled_from([0, 0.03]), TURNS)
def test_rooms_with_no_slab_stand_on_the_ground_plane(read, length, width, top, turn):
    building = read(mesh(rooms() + slab(0, 0, length, width, top), turn))
    assert areas(building) == [ROOMS_AREA] and len(building.notes) == 1 and "on a plane" in building.notes[0]


@pytest.mark.parametrize("depth", [0.2, 0.5, 1.2])
@pytest.mark.parametrize("length", [0, 5, 15])
def test_walls_may_be_sunk_into_the_plane_that_slabs_and_furniture_lie_on(read, depth, length):
    more = slab(0, 0, length, 8) if length else [box(7, 3, 2, 1, 0, 0.5)]
    building = read(mesh(rooms(-depth, 2.6 + depth) + more))
    assert heights(building) == [0] and drivable_at(building, 2, 4) and drivable_at(building, 17, 4)
    assert len(building.notes) == 1 and "on a plane at 0.00 m" in building.notes[0]


def test_walls_that_only_pass_through_0_stand_on_their_feet(read):
    assert heights(read(scan(rooms(-0.65)))) == [-0.65]


def test_a_roof_with_a_parapet_is_not_the_floor_of_a_hall_that_has_none(read):
    assert heights(read(mesh(outline(0, 0, 20, 8, 0, 7) + slab(0, 0, 20, 8, 6.2)))) == [0]


def test_low_walls_on_deep_foundations_are_no_parapet(read):
    assert heights(read(mesh(rooms(-3, 4.1) + slab(0, 0, 20, 8)))) == [0]


@pytest.mark.parametrize("top", [0.6, 1.2, 1.8])
def test_a_house_on_a_plinth_is_driven_in_and_not_round(read, top):
    building = read(mesh([*rooms(top), block(0, 0, 20, 8, 0, top), *slab(-15, -15, 35, 23)]))
    assert heights(building) == [top] and areas(building) == [ROOMS_AREA]


def test_a_hut_on_a_plinth_does_not_take_the_place_of_its_yard(read):
    crates = [box(x, y, 1, 1, 0, 1) for x in (-12, -6, 9) for y in (-10, -3, 10)]
    hut = [block(0, 0, 4, 4, 0, 1), *outline(0, 0, 4, 4, 1, 3.5)]
    assert heights(read(mesh(hut + crates + slab(-15, -15, 15, 15)))) == [0]


@pytest.mark.parametrize("top", [0.6, 1.4])
def test_a_roofed_house_on_a_plinth_needs_no_flag(read, top):
    house = [*rooms(top), block(0, 0, 20, 8, 0, top), *slab(0, 0, 20, 8, top + 2.7)]
    building = read(mesh(house + slab(-5, -5, 25, 13)), reading=Reading())
    assert building.up == "z" and heights(building) == [top]


def test_a_storey_that_is_inside_out_is_found(read):
    lower = mesh(rooms() + slab(0, 0, 20, 8)).triangles
    mirrored = lower * np.float32([-1, 1, 1]) + np.float32([20, 0, 2.7])
    building = read(painted("", np.concatenate([lower, mirrored]), (0, 0, 0)))
    assert heights(building) == [0, 2.7] and drivable_at(building, 7, 4, storey=1)


def test_a_thick_slab_on_the_plane_is_a_step_that_is_noted(read):
    building = read(mesh([*rooms(), block(0, 0, 5, 8, 0, 0.1)]))
    assert heights(building) == [0] and drivable_at(building, 12, 4) and "--floor 0.10" in building.notes[0]


def test_a_storey_with_no_slab_under_one_that_has_one_stands_on_the_plane(read):
    building = read(mesh(rooms() + slab(0, 0, 20, 8, 2.7) + rooms(2.7)))
    assert heights(building) == [0, 2.7] and areas(building) == [ROOMS_AREA] * 2


@pytest.mark.parametrize(
    ("hole", "more"),
    [
        pytest.param((1, 1, 4, 7), [], id="an atrium"),
        pytest.param((1, 1, 4, 7), outline(1, 1, 4, 7, 0, 1), id="an atrium with a railing"),
        pytest.param((0, 0, 3, 5), [], id="a stairwell in a corner"),
        pytest.param((0, 0, 5, 8), [block(0, k, 5, k + 1, -3, -0.3 * k - 0.3) for k in range(8)], id="stairs down"),
    ],
)
@pytest.mark.parametrize("length", [20, 10])
def test_a_hole_in_a_slab_stays_a_drop(read, hole, more, length):
    building = read(mesh(rooms() + slab_around((0, 0, length, 8), hole) + more))
    assert heights(building) == [0] and not drivable_at(building, 2, 3) and drivable_at(building, 17, 4)


def test_the_edge_of_a_balcony_stays_a_drop(read):
    building = read(mesh(outline(0, 0, 20, 8, 0, 6) + slab(0, 0, 20, 8) + slab(0, 0, 9, 8, 3)))
    assert heights(building) == [0, 3] and not drivable_at(building, 12, 4, storey=1)


def test_a_raised_floor_gets_no_plane_in_the_tower_beside_it(read):
    floor, walls = corridor(40, 3, 5)
    building = read(mesh(floor + walls + outline(40.1, -3, 50, 7, 0, 7.6)))
    assert heights(building) == [5] and drivable_at(building, 20, 1.5) and not drivable_at(building, 45, 2)


def test_walls_under_a_curved_roof_are_not_bent_to_flatten_it(read):
    roof = scan(slab(0, 0, 20, 8, 2.7), lambda x, y: 0.3 - 0.3 * (x / 10 - 1) ** 2)
    building = read(painted("", np.concatenate([mesh(rooms()).triangles, roof.triangles]), (0, 0, 0)))
    assert building.notes == ("has no floor mesh, so it stands on a plane at 0.00 m",)


def test_what_a_scanner_did_not_see_stays_a_drop_and_is_noted(read):
    building = read(scan(rooms() + slab(0, 0, 10, 8)))
    assert drivable_at(building, 7, 4) and not drivable_at(building, 12, 4)
    assert "has no floor at 0.00 m in 7" in building.notes[0]


BENDS = {
    "sag": lambda x, y: (x / 10 - 1) ** 2,
    "dome": lambda x, y: -((x / 10 - 1) ** 2) / 2 - (y / 4 - 1) ** 2 / 4,
    "wave": lambda x, y: np.sin(x / 3) / 2,
    "twist": lambda x, y: (x / 10 - 1) * (y / 4 - 1) / 2,
    "one wing droops": lambda x, y: -((x / 10 - 1).clip(0) ** 2),
    "dip": lambda x, y: -0.6 * np.exp(-((x - 12) ** 2 + (y - 4) ** 2) / 16),
}


@pytest.mark.parametrize("shape", BENDS)
@settings(max_examples=3)
@given(st.floats(0.12, 0.3), st.sampled_from([0, 0.015]), st.sampled_from([0, 0.02]), TURNS)
def test_a_scan_that_bends_keeps_all_its_floor(read, shape, depth, noise, lean, turn):
    bent = scan(rooms() + slab(0, 0, 20, 8), lambda x, y: depth * BENDS[shape](x, y) + lean * y, noise, turn)
    assert areas(read(bent)) == [ROOMS_AREA]


@pytest.mark.parametrize("width", [5, 8])
@pytest.mark.parametrize(
    "bend",
    [lambda x, y: 0.02 * x, lambda x, y: 0.07 * x, lambda x, y: -0.4 * np.sin(x * math.pi / 40)],
    ids=["one degree", "four degrees", "sag"],
)
def test_a_scan_with_a_ceiling_that_leans_or_sags_needs_no_flag(read, width, bend):
    partitions = [block(x, 0, x + 0.1, width - 1, 0, 2.6) for x in range(5, 40, 5)]
    solids = outline(0, 0, 40, width) + partitions + slab(0, 0, 40, width) + slab(0, 0, 40, width, 2.7)
    building, straight = read(scan(solids, bend), reading=Reading()), read(mesh(solids))
    assert (building.up, building.scale) == ("z", 1) and areas(building) == pytest.approx(areas(straight), rel=0.02)


def test_a_low_pitched_roof_is_not_taken_for_a_floor_that_bends(read):
    roof = tiles(np.array([[-1.0, -1, 21, 4], [-1, 4, 21, 9]]), 3.6)
    roof[..., 2] -= np.abs(roof[..., 1] - 4) / 5
    building = read(painted("", np.concatenate([mesh(rooms()).triangles, roof]), (0, 0, 0)), reading=Reading())
    assert building.up == "z" and heights(building) == [0]


def test_each_storey_of_a_scan_may_bend_its_own_way(read):
    lower, upper = (
        scan(rooms(z) + slab(0, 0, 20, 8, z), lambda x, y, depth=depth: depth * BENDS["sag"](x, y)).triangles
        for z, depth in ((0, 0.2), (3, -0.15))
    )
    assert areas(read(painted("", np.concatenate([lower, upper]), (0, 0, 0)))) == [ROOMS_AREA] * 2


def test_a_step_in_a_scan_is_not_flattened_and_the_other_level_is_noted(read):
    split = scan(rooms() + slab(0, 0, 12, 8) + slab(12, 0, 20, 8, 0.18))
    building = read(split)
    assert heights(building) == [0] and not drivable_at(building, 12, 4) and "--floor 0.18" in building.notes[0]
    assert heights(read(split, reading=Reading(up="z", scale=1, floor=0.18))) == [0.18]


def test_a_modelled_ramp_is_neither_levelled_nor_flattened(read):
    ramp = mesh(slab(10, 0, 16, 8)).triangles
    ramp[..., 2] += (ramp[..., 0] - 10) * 0.05
    level_parts = mesh(rooms(0, 3) + slab(0, 0, 10, 8) + slab(16, 0, 20, 8, 0.3)).triangles
    triangles = np.concatenate([level_parts, ramp])
    (storey,) = read(painted("", triangles, (0, 0, 0))).storeys
    assert storey.floor_z == 0 and np.array_equal(storey.triangles, triangles)


@settings(max_examples=15)
@given(st.floats(0.3, 6), st.floats(1.5, 9), st.floats(1.5, 7), st.sampled_from([1.1, 2.6]), TURNS)
def test_the_floor_lies_above_a_pit_or_a_shaft(read, depth, length, width, wall_height, turn):
    hole = 1.5, 1.5, 1.5 + length, 1.5 + width
    pit = slab(*hole, -depth) + outline(*hole, -depth, -0.1)
    building = read(mesh(outline(0, 0, 12, 10, 0, wall_height) + slab_around((0, 0, 12, 10), hole) + pit, turn))
    assert heights(building) == [0] and areas(building)[0] < 120 - length * width


def test_the_hollow_of_a_wall_is_no_hole_in_the_floor(read):
    walls = [box(*side, -0.5, 2.6) for side in ((0, 4, 0.3, 8), (20, 4, 0.3, 8), (10, 0, 20, 0.3), (10, 8, 20, 0.3))]
    assert not read(mesh(walls + slab(0, 0, 20, 8))).notes


def test_a_house_below_its_garden_is_no_pit(read):
    building = read(mesh(rooms() + slab(0, 0, 20, 8) + slab_around((-10, -10, 30, 18), (0, 0, 20, 8), 0.3)))
    assert heights(building) == [0] and areas(building) == [ROOMS_AREA]


@settings(max_examples=6)
@given(st.floats(40, 80), st.floats(1.5, 3), st.booleans(), st.sampled_from([[0], [5], [0, 3]]), TURNS)
def test_the_floor_of_a_corridor_is_found_though_it_fills_little_of_its_box(read, length, width, ring, levels, turn):
    storeys = [solid for z in levels for part in corridor(length, width, z, ring) for solid in part]
    building = read(mesh(storeys + outline(length + 1, 0, length + 8, 7, 0, levels[-1] + 2.6), turn))
    expected = (4 if ring else 2) * (length - width / 2) * (width - 0.6)
    assert heights(building) == levels and areas(building) == [pytest.approx(expected, rel=0.2)] * len(levels)


def test_the_unit_of_a_corridor_goes_by_one_of_its_storeys(read):
    storeys = [solid for z in (0, 3, 6) for part in corridor(80, 2, z) for solid in part]
    assert heights(read(mesh(storeys), reading=Reading(up="z"))) == [0, 3, 6]


@pytest.mark.parametrize("ground", ["its own", "none", "endless"])
def test_the_limit_counts_the_floor_and_not_its_box(read, ground):
    floor, walls = corridor(205, 3)
    building = read(mesh(walls + {"its own": floor, "none": [], "endless": slab(-900, -900, 900, 900)}[ground]))
    assert areas(building) == [pytest.approx(407 * 2.45, rel=0.03)]


@pytest.mark.parametrize(
    ("solids", "message"),
    [
        (outline(0, 0, 210, 210) + slab(0, 0, 210, 210), r"44,\d+ square metres of floor, over the limit of 40,000"),
        (corridor(900, 3)[1], r"spreads over 90\d x 90\d m, over the limit of 400,000"),
    ],
)
def test_a_floor_past_a_limit_is_refused_with_that_limit(read, solids, message):
    with pytest.raises(NavolError, match=message):
        read(mesh(solids))


@pytest.mark.parametrize("ground", [[], slab(0, 0, 7, 5), slab(-9, -9, 16, 14)], ids=["none", "its own", "a garden"])
@pytest.mark.parametrize("roof", [[], slab(0, 0, 7, 5, 2.7)], ids=["open", "roofed"])
@pytest.mark.parametrize("turn", [0, 0.5])
def test_a_single_room_is_driven_in_and_not_round(read, ground, roof, turn):
    building = read(mesh(outline(0, 0, 7, 5) + ground + roof, turn))
    assert areas(building) == [pytest.approx(6.45 * 4.45, abs=1)]


@pytest.mark.parametrize("floor", [[], slab(0, 0, 12, 2)])
def test_a_straight_corridor_with_no_roof_needs_no_flag(read, floor):
    assert areas(read(mesh(outline(0, 0, 12, 2) + floor), reading=Reading())) == [pytest.approx(11.45 * 1.45, abs=1)]


def hall(height, length=40.0, width=20.0):
    racks = [block(x, 5, x + 1, width - 5, 0, 2) for x in range(5, int(length) - 4, 5)]
    return outline(0, 0, length, width, 0, height) + slab(0, 0, length, width) + racks


@given(
    st.integers(52, 150).map(lambda decimetres: decimetres / 10) | st.sampled_from([7.3481, 7.62, 9.144, 12.7, 20]),
    st.sampled_from([0.0254, 0.3048]),
)
def test_a_hall_in_inches_or_feet_is_refused_as_ambiguous(read, height, unit):
    with pytest.raises(NavolError, match=rf"ambiguous.*--scale {unit} for"):
        read(mesh(hall(height)), unit, Reading(up="z"))


@pytest.mark.parametrize("unit", [1, 0.01, 0.001])
@pytest.mark.parametrize(
    "solids",
    [rooms(0, 2.4), rooms(0, 3.0), rooms(0, 2.737), rooms(0, 4.5), outline(0, 0, 20, 8, 0, 3), hall(4)],
    ids=["2.4", "3", "2.737", "4.5", "one room", "shop"],
)
def test_an_ordinary_building_in_a_metric_unit_is_read_with_a_note(read, solids, unit):
    building = read(mesh(solids + slab(0, 0, 20, 8)), unit, Reading(up="z"))
    assert building.scale == unit and f"has a unit of {unit:g} m" in building.notes[0]


def table(x, y):
    legs = [box(x + a, y + b, 0.05, 0.05, 0, 0.7) for a in (-0.6, 0.6) for b in (-0.35, 0.35)]
    return [box(x, y, 1.4, 0.8, 0.7, 0.74), *legs]


@pytest.mark.parametrize("roof", [[], slab(0, 0, 20, 8, 2.7)], ids=["open", "roofed"])
@pytest.mark.parametrize("furniture", [table(2, 3), [box(7, 3, 2, 1, 0, 0.5)], [box(7, 3, 1, 1, 0, 0.9)]])
def test_a_sparsely_furnished_building_upside_down_is_refused(read, roof, furniture):
    scene = mesh(rooms() + slab(0, 0, 20, 8) + roof + furniture)
    assert read(scene, reading=Reading()).up == "z"
    with pytest.raises(NavolError, match=r"upside down.*--up=-z"):
        read(replace(scene, triangles=scene.triangles * np.float32([1, -1, -1])), reading=Reading())


@pytest.mark.parametrize(
    "overhead",
    [
        pytest.param([block(x, 0, x + 0.4, 8, 2.1, 2.6) for x in (2, 7, 12)], id="beams"),
        pytest.param([box(7, 4, 0.8, 0.8, 1.8, 2), box(7, 4, 0.02, 0.02, 2, 2.6)], id="a lamp"),
        pytest.param([block(0, 0, 5, 1, 2.2, 2.6)], id="a duct"),
    ],
)
def test_what_hangs_in_an_empty_building_does_not_turn_it_over(read, overhead):
    assert read(mesh(rooms() + slab(0, 0, 20, 8) + slab(0, 0, 20, 8, 2.7) + overhead), reading=Reading()).up == "z"
