import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from terrains import moving_ai, terrain, travel_times

from navol.eikonal import begin_march, cost_at, march, march_on


@given(st.integers(0, 2**32))
def test_costs_agree_with_scikit_fmm(seed):
    slowness = terrain(seed)
    expected = travel_times(slowness)
    costs = march(slowness, 0.0, 0.0, math.inf, 0.0, 0.0).values
    assert (np.isinf(costs) == np.isinf(expected)).all()
    far = np.isfinite(expected) & (expected > 15)
    assert np.allclose(costs[far], expected[far], rtol=0.02)


@given(st.integers(0, 2**32))
def test_a_limited_search_finds_the_same_cost_at_its_start(seed):
    slowness = terrain(seed)
    whole = march(slowness, 0.0, 0.0, math.inf, 0.0, 0.0)
    i, j = np.random.default_rng(seed).choice(np.argwhere(whole.values < 60)) - 60.0
    cost = cost_at(whole, i, j)
    limited = march(slowness, 0.0, 0.0, cost + 10, i, j)
    assert cost_at(limited, i, j) == pytest.approx(cost, rel=0.02)
    assert np.isfinite(limited.values).sum() <= (whole.values < cost + 30).sum()


@pytest.mark.parametrize("name", ["8room_000", "maze512-32-9"])
def test_lengths_match_the_moving_ai_benchmarks(data, name):
    slowness, routes = moving_ai(data, name)
    for x, y, goal_x, goal_y, listed in routes:
        assert 0.91 < cost_at(march(slowness, goal_x, goal_y, math.inf, x, y), x, y) / listed < 1.06


@given(st.integers(0, 2**32))
def test_a_search_in_parts_gives_the_same_field(seed):
    slowness = terrain(seed)
    front, parts, whole = begin_march(slowness, 0.0, 0.0), 1, march(slowness, 0.0, 0.0, math.inf, 0.0, 0.0).values
    while not march_on(front, math.inf, 0.0, 0.0, 100.0):
        parts += 1
    assert (front.field.values == whole).all() and parts >= np.isfinite(whole).sum() / 100
