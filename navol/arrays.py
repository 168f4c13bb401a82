"""Names for arrays, and the decorator of the functions that Numba compiles over them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Rows = dict[str, Array]
"""Named columns whose first axes have the same length."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Fast math without its promise of no infinities: they mark what cannot be reached.
_FAST_MATH = {"contract", "arcp", "nsz", "afn", "reassoc"}
"""NaN and infinity are kept, but `isfinite` is always true with these. A kernel must use `isnan`, or compare."""


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and keep the machine code on disk."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
