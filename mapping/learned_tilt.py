"""Learns how a colour camera's pitch and roll differ from the stated ones, from the perception network's answers.

At 0.45 m up, one degree moves an obstacle that is 1.5 m away by 9 cm, and a few degrees close every door on the map.
The network says how far from level each view still looks. That is a rough guess, and the body rocks too, so it is
averaged over many views.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats

_DOUBT = 0.5
"""The pull towards the stated mount. Without it the estimate would go on until even a misleading room looked level."""
_FULL_WEIGHT = math.radians(1.3)
"""The standard deviation of a guess that counts as one view."""
_PRIOR, _MEMORY = 5.0, 60.0
"""In views: the trust in the stated mount, and the most that the past can count."""
_MOST = math.radians(6)


class LearnedTilt:
    def __init__(self, count: int) -> None:
        self.errors = np.zeros((count, 2))
        """The true pitch and roll minus the stated ones, in radians."""
        self._weights = np.full((count, 2), _PRIOR)

    def reset(self, slots: Bools) -> None:
        self.errors[slots], self._weights[slots] = 0.0, _PRIOR

    def learn(self, slots: Array, tilts: Floats, deviations: Floats) -> None:
        """Take in the `tilts` (S, 2) that were left in views which allowed for `errors`.

        `slots` are the robots that have moved, since the same view would mislead in the same way again.
        """
        weights = np.minimum((_FULL_WEIGHT / deviations) ** 2, 2.0)
        self._weights[slots] = np.minimum(self._weights[slots] + weights, _MEMORY)
        changes = (tilts - _DOUBT * self.errors[slots]) * weights / self._weights[slots]
        self.errors[slots] = (self.errors[slots] + changes).clip(-_MOST, _MOST)
