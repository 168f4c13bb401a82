"""Changing how many waypoints a path has, and how far apart they lie."""

import numpy as np

from navol.arrays import Floats
from navol.robot.tracker import at_top_speed
from navol.types import Horizon


def points_along(paths: Floats, places: Floats) -> Floats:
    """The points (..., P, 2) at `places` (P,) on paths (..., H, 2). Place 0 is the robot, and H the last waypoint."""
    length = paths.shape[-2]
    return (1 - np.abs(places.clip(max=length)[:, None] - np.arange(1, length + 1))).clip(0) @ paths


def resampled(paths: Floats, given: Horizon, wanted: Horizon) -> Floats:
    """Paths (N, H, 2) in another horizon, asking for the same speeds. One that is too short rests at its end."""
    if not given.paced:
        paths = at_top_speed(np.ascontiguousarray(paths, np.float64), given.spacing)
    return points_along(paths, np.arange(1, wanted.count + 1) * wanted.spacing / given.spacing)
