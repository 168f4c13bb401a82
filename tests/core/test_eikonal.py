import math

import numpy as np
import pytest
import skfmm
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from navol.eikonal import cost_at, march
from navol.grid import Grid


def terrain(seed):
    """Smooth slowness from 1 to about 10, with walls. The goal, at the centre, is in the open."""
    rng = np.random.default_rng(seed)
    hills, walls = (ndimage.gaussian_filter(rng.normal(size=(121, 121)), 5) for _ in range(2))
    slowness = np.where(walls > walls.std(), np.inf, 1 + 3 * (hills / hills.std()).clip(0))
    slowness[55:66, 55:66] = 1
    slowness[[0, -1]] = slowness[:, [0, -1]] = np.inf
    return Grid(slowness.astype(np.float32), -60.0, -60.0, 1.0)


@given(st.integers(0, 2**32))
def test_costs_agree_with_scikit_fmm(seed):
    slowness = terrain(seed)
    walls = np.isinf(slowness.values)
    source = np.ones(walls.shape)
    source[60, 60] = 0
    expected = skfmm.travel_time(np.ma.array(source, mask=walls), 1 / slowness.values.clip(max=99), order=1)
    expected = expected.filled(np.inf)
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
    rows = (data / "grids" / f"{name}.map").read_text().splitlines()[4:]
    free = np.pad(np.array([list(row) for row in rows]).T == ".", 1)
    slowness = Grid(np.where(free, 1, np.inf).astype(np.float32, order="C"), -1.0, -1.0, 1.0)
    for line in (data / "grids" / f"{name}.map.scen").read_text().splitlines()[-400::40]:
        x, y, goal_x, goal_y, listed = map(float, line.split()[4:])
        assert 0.91 < cost_at(march(slowness, goal_x, goal_y, math.inf, x, y), x, y) / listed < 1.06
