import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, distance_to_obstacles, floor_of, room

from navol.errors import NavolError
from navol.grid import sample
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import TRAINING_SEEDS, design, generate
from navol.scenes.generator.floor_plan import DOOR_WIDTHS
from navol.scenes.scene import join, painted
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint


@given(st.integers(0, 2**32), st.floats(0.3, 1.5))
def test_clearance_is_the_distance_to_the_triangles(seed, height):
    rng = np.random.default_rng(seed)
    shards = rng.uniform([-2, -2, 0], [2, 2, 1], (12, 1, 3)) + rng.normal(0, 0.4, (12, 3, 3))
    shards[..., 2] = shards[..., 2].clip(0.1)
    scene, footprint = join("shards", [room(size=20), painted("", shards, (0, 0, 0))]), Footprint(height=height)
    points = rng.uniform(-2, 2, (40, 2))
    expected = distance_to_obstacles(scene, footprint, points)
    clearance = Floor(scene, footprint).clearance
    errors = (np.array([sample(clearance, *point) for point in points]) - expected)[expected > 0.15]
    assert errors.max() < 0.015  # More room than there is would let the robot into things.
    assert errors.min() > -0.03  # Interpolation rounds off the ridge between two obstacles.


@pytest.mark.parametrize(
    ("bottom", "top", "blocks"), [(0, 0.05, False), (0, 0.07, True), (0.55, 0.58, True), (0.62, 0.7, False)]
)
def test_only_what_lies_between_the_step_and_the_height_blocks(bottom, top, blocks):
    assert (sample(floor_of(box(0, 0, 1, 1, bottom, top)).clearance, 0.0, 0.0) < 0.2) == blocks


def test_the_edge_of_the_floor_is_an_obstacle_and_a_crack_is_not():
    slabs = [box(-2.03, 0, 4, 8, -0.1, 0), box(2.03, 0, 4, 8, -0.1, 0)]
    clearance = Floor(solids_to_scene("cracked", slabs), Footprint()).clearance
    assert sample(clearance, 0.0, 0.0) > 3.9
    assert sample(clearance, 1.0, 3.5) == pytest.approx(0.5, abs=0.05)


def test_a_floor_past_the_limit_is_refused():
    with pytest.raises(NavolError, match=r"over the limit.*--scale"):
        floor_of(size=1000)


def test_a_seed_always_gives_the_same_building():
    assert design(5) == design(5) != design(13)


@settings(max_examples=40)
@given(st.integers(TRAINING_SEEDS.start, TRAINING_SEEDS.stop))
def test_generated_buildings_have_room_to_drive_and_doors_to_fit(seed):
    assert Floor(generate(seed), Footprint()).roomy.sum() * 0.05**2 > 8
    lintels = [solid.length for solid in design(seed)[1] if solid.bottom == 2.05]
    assert all(width >= DOOR_WIDTHS[0] for width in lintels)
