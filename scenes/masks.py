"""Operations on masks that stay cheap when a mask is large and nearly empty, as that of a long corridor is."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

from navol.arrays import Array, Bools, kernel

_LARGE = 16 << 20
"""The size in bytes from which `sparse_zeros` uses a memory map."""


def sparse_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that take memory only where they are written. NumPy's own are allocated in pages of 2 MB."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LARGE:
        return np.zeros(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def grow(mask: Bools, nodes: int) -> Bools:
    """Dilate a mask: add every node that is within `nodes` nodes of it along both axes."""
    grown = np.array(mask, order="C")
    for lines in (grown, grown.T):
        reach = 0
        while reach < nodes:
            step = min(reach + 1, nodes - reach)
            lines[step:] |= lines[:-step]
            lines[:-step] |= lines[step:]
            reach += step
    return grown


def shrink(mask: Bools, nodes: int) -> Bools:
    """Erode a mask by `nodes` nodes along both axes. The edge of the array does not erode it."""
    return ~grow(~mask, nodes)


def regions(mask: Bools) -> tuple[Array, Array]:
    """Label the connected regions of a mask, from 1 in row-major order. Returns the labels, and the sizes by label."""
    labels = sparse_zeros(mask.shape, np.int32)
    return labels, _label(np.ascontiguousarray(mask), labels)


@kernel
def _label(mask: Bools, labels: Array) -> Array:
    """Fill `labels` by a scanline flood fill. Returns the number of nodes with each label."""
    rows, columns = mask.shape
    sizes, seeds = [0], [(0, 0)]
    for first_i in range(rows):
        for first_j in range(columns):
            if not mask[first_i, first_j] or labels[first_i, first_j]:
                continue
            seeds.clear()
            seeds.append((first_i, first_j))
            size = 0
            while seeds:
                i, low = seeds.pop()
                if labels[i, low]:
                    continue
                high = low + 1
                while low > 0 and mask[i, low - 1]:
                    low -= 1
                while high < columns and mask[i, high]:
                    high += 1
                labels[i, low:high] = len(sizes)
                size += high - low
                for row in range(max(i - 1, 0), min(i + 2, rows)):
                    for j in range(low, high):
                        if mask[row, j] and not labels[row, j] and (j == low or not mask[row, j - 1]):
                            seeds.append((row, j))
            sizes.append(size)
    return np.array(sizes)


def largest_region(mask: Bools) -> Bools:
    labels, sizes = regions(mask)
    return mask & (labels == sizes.argmax())


def select(labels: Array, chosen: Bools) -> Bools:
    """Return a mask of the regions for which `chosen[label]` is true. Label 0 is the background."""
    nodes = labels > 0
    nodes[nodes] = chosen[labels[nodes]]
    return nodes
