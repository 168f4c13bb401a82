"""The perception network's inputs and labels, against geometry that is worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import box, floor_of
from wall_world import FOCAL, LENS, SIZE, colour_frame, depth_frame, walls

from navol.grid import empty_grids, put
from navol.mapping.ground_view import DEPTH, DEPTH_STEPS, EARLIER, NEARNESS, OUTSIDE, ground_view
from navol.mapping.parallax import Parallax
from navol.planner.sightlines import free_distances
from navol.robot.camera import Camera

ONE = np.arange(1)
WALL = walls((2, -9), (2, 9))


def view_of(camera, place=0j, yaw=0.0, scene=WALL, zoom=1):
    rgb, depth = (frame(scene, camera, place, yaw)[None] for frame in (colour_frame, depth_frame))
    return ground_view(rgb.repeat(zoom, 1).repeat(zoom, 2), depth, LENS, camera.eyes(np.zeros((1, 3))), ONE)


@given(st.floats(0.2, 0.8), st.floats(-5, 20), st.floats(-8, 8), st.sampled_from([1, 5]))
def test_a_wall_meets_the_floor_in_the_same_row_from_any_mount(height, pitch, roll, zoom):
    pixels = view_of(Camera(height=height, pitch=pitch, roll=roll), zoom=zoom).pixels[0].astype(float)
    inside, is_wall = pixels[..., DEPTH] != OUTSIDE, pixels[..., 1] > pixels[..., 0]
    margin = 1.5 / FOCAL / height
    above, below = inside & (0.5 - margin > NEARNESS)[:, None], inside & (0.5 + margin < NEARNESS)[:, None]
    assert above.any() and below.any() and is_wall[above].all() and not is_wall[below].any()
    assert pixels[above, DEPTH] / DEPTH_STEPS == pytest.approx(0.5, abs=0.02)


def test_the_nearest_floor_in_view_is_where_the_frame_ends():
    assert view_of(Camera(height=0.5, pitch=10)).nearest == pytest.approx(
        0.5 / math.tan(math.radians(10) + math.atan(SIZE[1] / 2 / FOCAL))
    )


def test_an_earlier_view_matches_on_the_floor_and_not_on_a_wall():
    camera, parallax = Camera(), Parallax(1)
    for x, y, yaw in ((0.3, 0, 0), (0.5, 0.02, 0.15)):
        view = view_of(camera, complex(x, y), yaw)
        advance, _ = parallax.add_to(view, np.array([[x, y, yaw]]), ONE, np.zeros(1, bool))
    pixels = view.pixels[0].astype(float)
    change, known = np.abs(pixels[..., :3].mean(2) - pixels[..., EARLIER]), pixels[..., EARLIER] > 0
    floor, wall = (np.median(change[known & rows[:, None]]) for rows in (NEARNESS > 0.85, NEARNESS < 0))
    assert advance == pytest.approx(0.2) and floor < 2.5 and wall > 2 * floor
    fresh = view_of(camera)
    assert parallax.add_to(fresh, np.zeros((1, 3)), ONE, np.ones(1, bool))[0] == 0
    assert not fresh.pixels[..., EARLIER].any()


@given(st.floats(-0.2, 0.2), st.floats(0.5, 2.5), st.floats(-math.pi, math.pi))
def test_sightlines_end_at_a_wall_and_do_not_slip_past_a_thin_pole(slope, ahead, yaw):
    def placed(x, y, *size):
        at = complex(x, y) * np.exp(1j * yaw)
        return box(at.real, at.imag, *size, yaw=yaw)

    grids, slopes = empty_grids(1), np.linspace(0.5, -0.5, 26)[None]
    put(grids, 0, floor_of(placed(3.05, 0, 0.1, 6), placed(ahead, slope * ahead, 0.02, 0.02), size=12).distances)
    found = free_distances(grids, np.array([[0, 0, yaw]]), slopes, 5.0)[0]
    beside = np.abs(slopes[0] - slope) * ahead > 0.06 + 0.04 * ahead
    assert found.min() == pytest.approx(ahead, abs=0.07) and found[beside] == pytest.approx(3, abs=0.04)
