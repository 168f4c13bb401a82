"""An observation's frames, at the size that a model needs."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from navol.arrays import Array
from navol.robot.camera import rescaled
from navol.types import Observation, Sensors


def thinned(width: int, height: int, sensors: Sensors) -> tuple[int, int]:
    """The size of a frame once it is subsampled by a whole factor, to no less than twice the size of `sensors`."""
    return width // max(width // (2 * sensors.width), 1), height // max(height // (2 * sensors.height), 1)


def resized(frames: Array, width: int, height: int) -> Array:
    """Resize frames (N, H, W, ...) by nearest neighbour, which gives what a simulator would draw at that size."""
    for axis, new in ((1, height), (2, width)):
        if (old := frames.shape[axis]) != new:
            frames = frames.take(_nearest(old, new), axis)
    return frames


@lru_cache
def _nearest(old: int, new: int) -> Array:
    return (2 * np.arange(new) + 1) * old // (2 * new)


def fitted(
    observation: Observation, sensors: Sensors, frame_size: Callable[[int, int], tuple[int, int]]
) -> Observation:
    """The observation with only the frames that `sensors` ask for, each resized to its `frame_size`.

    Colour that has a size of its own is left as it is.
    """

    def fit(frames: Array) -> Array:
        return resized(frames, *frame_size(frames.shape[2], frames.shape[1]))

    seen = observation.of(sensors)
    if seen.depth is not None and (depth := fit(seen.depth)) is not seen.depth:
        seen = seen.changed(depth=depth, intrinsics=rescaled(seen.intrinsics, seen.depth.shape, depth.shape))
    rgb = seen.rgb if seen.rgb is None or sensors.colour_size else fit(seen.rgb)
    return seen.changed(rgb=rgb, more_depth=tuple(map(fit, seen.more_depth)))
