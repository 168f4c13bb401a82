"""ROS maps and keep-out masks, read as Nav2 reads them and as the robot that made them saw the building."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from navol.errors import NavolError
from navol.grid import sample
from navol.scenes.floor import Floor
from navol.scenes.readers.cache import prepared
from navol.scenes.readers.files import Reading, find_scenes
from navol.types import Footprint

FREE, UNKNOWN, WALL = 254, 205, 0


def save(path, shades, **header):
    Image.fromarray(np.asarray(shades, np.uint8)).save(path.with_suffix(".png"))
    usual = {"image": f"{path.stem}.png", "resolution": 0.05, "origin": "[0, 0, 0]", "free_thresh": 0.196}
    path.write_text("".join(f"{name}: {value}\n" for name, value in (usual | header).items()))
    return path


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(shades, keep_out=None, **header):
        file = save(tmp_path_factory.mktemp("map") / "map.yaml", shades, **header)
        return prepared(find_scenes([file], Reading(keep_out=keep_out))[0])

    return read


def two_rooms():
    """With a door of 0.7 m between them, and unknown space all round."""
    shades = np.full((100, 160), UNKNOWN)
    shades[8:92, 8:152] = WALL
    shades[10:90, 10:150] = FREE
    shades[10:40, 80] = shades[54:90, 80] = WALL
    return shades


def open_pixels(building):
    """Of a map with one row of pixels, each a metre wide."""
    clearance = Floor(building.storeys[0], Footprint()).clearance
    return [x for x in range(8) if sample(clearance, x + 0.5, 0.5) > 0.4]


@pytest.mark.parametrize(("grey", "negate"), [(205, 0), (205, 1), (230, 0)])
def test_never_seen_space_is_no_floor_whatever_the_threshold(read, grey, negate):
    plain = two_rooms()
    plain[8:30, 20:50] = UNKNOWN  # No wall closes it off.
    shades = np.where(plain == UNKNOWN, grey, plain)
    building = read(255 - shades if negate else shades, free_thresh=0.25, negate=negate)
    assert building.geometry == read(plain).geometry and "never-seen" in building.notes[0]


def test_a_frame_round_the_picture_does_not_hide_its_never_seen_grey(read):
    plain = np.pad(two_rooms(), 3, constant_values=WALL)
    assert read(np.where(plain == UNKNOWN, 220, plain), free_thresh=0.25).geometry == read(plain).geometry


@pytest.mark.parametrize("grey", [205, 230])
def test_a_map_whose_only_free_shade_is_grey_keeps_it(read, grey):
    shades = np.full((40, 80), grey)
    shades[10:12, 10:70] = 255  # Lettering.
    building = read(shades, free_thresh=0.25)
    assert building.size[:2] == (4, 2) and not building.notes


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_lone_unknown_specks_are_no_walls(read, seed, size):
    shades, rng = two_rooms(), np.random.default_rng(seed)
    shades[47, 80] = UNKNOWN
    for row, column in rng.choice(10, (12, 2)) * 6 + [15, 13]:
        shades[row : row + size, column : column + size] = UNKNOWN
    assert read(shades).geometry == read(two_rooms()).geometry


@pytest.mark.parametrize(("resolution", "size"), [(0.05, 4), (0.1, 2), (0.2, 1), (0.5, 1)])
def test_a_speck_is_no_wall_at_any_resolution(read, resolution, size):
    shades = two_rooms()
    shades[45 : 45 + size, 80 : 80 + size] = UNKNOWN
    assert read(shades, resolution=resolution).geometry == read(two_rooms(), resolution=resolution).geometry


def test_a_map_drawn_on_a_transparent_background_is_refused_for_that(read):
    with pytest.raises(NavolError, match=r"no free space.*transparent"):
        read([[(255, 255, 255, 0), (0, 0, 0, 255)]])


@pytest.mark.parametrize(
    ("pixels", "shade"),
    [
        pytest.param(np.s_[47, 80], WALL, id="a seen pole"),
        pytest.param(np.s_[40:54, 80], UNKNOWN, id="a line between walls"),
        pytest.param(np.s_[44:50, 77:83], UNKNOWN, id="a patch"),
        pytest.param((np.arange(37, 57), np.arange(70, 90)), UNKNOWN, id="a diagonal line"),
    ],
)
def test_what_is_no_lone_unknown_speck_still_blocks(read, pixels, shade):
    shades = two_rooms()
    shades[pixels] = shade
    assert sample(Floor(read(shades).storeys[0], Footprint()).clearance, 4.025, 2.625) < 0.03


@pytest.mark.parametrize("yaw", ["-nan", "nan", ".nan"])
def test_a_yaw_that_is_not_a_number_is_no_turn(read, yaw):
    building = read(two_rooms(), origin=f"[1, 2, {yaw}]")
    assert building.geometry == read(two_rooms(), origin="[1, 2, 0]").geometry and "yaw" in building.notes[0]
    with pytest.raises(NavolError, match="origin must be three finite numbers"):
        read(two_rooms(), origin=f"[{yaw}, 2, 0]")


def test_a_pixel_at_the_free_threshold_is_free(read):
    assert open_pixels(read([[255, 204, 203]], resolution=1, free_thresh=0.2)) == [0, 1]
    assert open_pixels(read([[255, 254]], resolution=1, free_thresh=0)) == [0]


def test_colours_go_by_their_luma(read):
    yellow, violet = (255, 255, 0), (255, 160, 255)  # The mean of the channels ranks them the other way round.
    assert open_pixels(read([[(255, 255, 255), yellow, violet]], resolution=1)) == [0, 1]


def test_a_raw_mask_blocks_only_100(read, tmp_path):
    mask = save(tmp_path / "mask.yaml", [[0, 65, 99, 100, 101, 255]], resolution=1, mode="raw")
    assert open_pixels(read([[FREE] * 6], keep_out=mask, resolution=1)) == [0, 1, 2, 4, 5]


def test_the_limit_counts_free_space_and_not_the_picture(read):
    shades = np.full((420, 420), WALL)
    shades[:6] = shades[:, :6] = FREE
    assert read(shades, resolution=0.5).size[:2] == (210, 210)
    with pytest.raises(NavolError, match=r"44,100 square metres of floor, over the limit of 40,000.*resolution"):
        read(np.full((420, 420), FREE), resolution=0.5)
