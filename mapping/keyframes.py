"""Chooses the earlier view with which each robot's present one is compared."""

from typing import NamedTuple

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.frames import relative_poses


class Pairing(NamedTuple):
    earlier: Floats
    """(N, 3) the pose of each robot's keyframe, or NaN."""
    motions: Floats
    """(N, 3) from that to the present pose, in its frame."""
    usable: Array
    """The slots whose view has enough in common with the keyframe."""
    renewed: Array
    """The slots whose view has left it behind, and is the keyframe from now on."""
    comparable: Bools
    """For each of the `renewed`, whether it is also `usable`."""


class Keyframes:
    def __init__(self, count: int, apart: tuple[float, float], furthest: tuple[float, float]) -> None:
        """In metres and radians, a view is kept once it is `apart` from the last, and is usable within `furthest`."""
        self._poses, self._apart, self._furthest = np.full((count, 3), np.nan), apart, furthest

    def pair(self, poses: Floats, slots: Array, anew: Bools) -> Pairing:
        """For new views in `slots`, from `poses` (N, 3). A robot that begins `anew` has no keyframe."""
        self._poses[anew] = np.nan
        earlier, motions = self._poses.copy(), relative_poses(self._poses, poses)
        sizes = np.column_stack([np.hypot(motions[slots, 0], motions[slots, 1]), np.abs(motions[slots, 2])])
        usable, left = np.asarray((sizes < self._furthest).all(1)), ~(sizes < self._apart).all(1)
        renewed = slots[left]
        self._poses[renewed] = poses[renewed]
        return Pairing(earlier, motions, slots[usable], renewed, usable[left])
