"""Grids of slowness with known answers."""

import numpy as np
import pytest
from scipy import ndimage

from navol.grid import Grid


def terrain(seed):
    """Smooth slowness from 1 to about 10, with walls. The goal, at the centre, is in the open."""
    rng = np.random.default_rng(seed)
    hills, walls = (ndimage.gaussian_filter(rng.normal(size=(121, 121)), 5) for _ in range(2))
    slowness = np.where(walls > walls.std(), np.inf, 1 + 3 * (hills / hills.std()).clip(0))
    slowness[55:66, 55:66] = 1
    slowness[[0, -1]] = slowness[:, [0, -1]] = np.inf
    return Grid(slowness.astype(np.float32), -60.0, -60.0, 1.0)


def travel_times(slowness):
    """To the centre of a terrain, by scikit-fmm."""
    skfmm = pytest.importorskip("skfmm")
    walls = np.isinf(slowness.values)
    source = np.ones(walls.shape)
    source[60, 60] = 0
    expected = skfmm.travel_time(np.ma.array(source, mask=walls), 1 / slowness.values.clip(max=99), order=1)
    return expected.filled(np.inf)


def moving_ai(data, name):
    """A map, and ten of its longest routes as rows of start, goal and length."""
    rows = (data / "grids" / f"{name}.map").read_text().splitlines()[4:]
    free = np.pad(np.array([list(row) for row in rows]).T == ".", 1)
    routes = [line.split()[4:] for line in (data / "grids" / f"{name}.map.scen").read_text().splitlines()[-400::40]]
    return Grid(np.where(free, 1, np.inf).astype(np.float32, order="C"), -1.0, -1.0, 1.0), np.array(routes, float)
