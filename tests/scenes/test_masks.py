import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from navol.scenes.masks import grow, regions, shrink


@given(st.integers(0, 2**32), st.floats(0, 1), st.integers(0, 12))
def test_masks_agree_with_scipy(seed, density, nodes):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 40, 2)) < density
    sparse = mask & (rng.random(mask.shape) < 0.02)
    assert np.array_equal(grow(sparse, nodes), ndimage.maximum_filter(sparse, 2 * nodes + 1))
    assert np.array_equal(shrink(~sparse, nodes), ndimage.minimum_filter(~sparse, 2 * nodes + 1))
    labels, sizes = regions(mask)
    assert np.array_equal(labels, ndimage.label(mask)[0])
    assert np.array_equal(sizes, np.bincount(labels[mask], minlength=1))
